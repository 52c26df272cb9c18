import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from tests.processes import MOSQUITTO, STREAM_EE, Daemon, Mosquitto, Receiver
from tests.public_data import unpack

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


SLOW_FIXTURES = {"brokers", "browser", "cli", "daemons", "data", "sites"}

UNWANTED_IN_CHROMIUM = """
    WebUIOmniboxPopup WebUIOmniboxAimPopup
    AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync
    DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay
    MediaRouter NetworkTimeServiceQuerying OptimizationHints PaintHolding PreconnectToSearch
    SuppressFullscreenFromUnfocusedView ThirdPartyStoragePartitioning
"""
"""The first two load hidden pages for each window's address bar, which cost nearly as much as
ours. The rest are Playwright's own list, which this one replaces."""


def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(getattr(item, "fixturenames", ())):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI. {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that docs/data.md describes."""
    folder = os.environ.get("STREAM_EE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data: set STREAM_EE_DATA to its folder (docs/data.md)")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def unpacked(data, pytestconfig):
    """`unpacked("physionet2019")` is that set's folder, unpacked once into pytest's cache."""
    return lambda name: unpack(data, name, pytestconfig.cache.mkdir("data"))


@pytest.fixture(scope="session")
def cli():
    """Runs the installed command, and by default insists that it succeeds."""

    def run(*arguments, check=True, **options):
        done = subprocess.run(
            [STREAM_EE, *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert not check or done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def brokers(tmp_path):
    """Makes a Mosquitto that is yet to be started."""
    if not MOSQUITTO:
        pytest.skip("needs Mosquitto: install it, for example with apt install mosquitto")
    made = []

    def make(**options):
        made.append(Mosquitto(tmp_path / f"broker-{len(made)}", **options))
        return made[-1]

    yield make
    for broker in made:
        broker.stop()


@pytest.fixture
def broker(brokers):
    return brokers().start()


@pytest.fixture
def receivers():
    """Makes a receiver that is yet to be started."""
    made = []

    def make():
        made.append(Receiver())
        return made[-1]

    yield make
    for receiver in made:
        receiver.stop()


@pytest.fixture
def receiver(receivers):
    return receivers().start()


@pytest.fixture
def daemons(tmp_path):
    """Makes a daemon, with a data folder of its own, that is yet to be started."""
    made = []

    def make(*arguments, folder=None, **settings):
        made.append(Daemon(folder or tmp_path / f"data-{len(made)}", *arguments, **settings))
        return made[-1]

    yield make
    for daemon in made:
        daemon.kill()


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright holds the thread's event loop while it runs."""
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("needs Chromium: install it, for example with apt install chromium")
    expect.set_options(timeout=120_000)
    off = f"--disable-features={','.join(UNWANTED_IN_CHROMIUM.split())}"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[off])
