import pytest

from stream_ee.cluster.local import Servers, find_program


def pytest_collection_modifyitems(items):
    for item in items:
        if "nats_program" in getattr(item, "fixturenames", ()):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def nats_program():
    if not find_program():
        pytest.skip("needs NATS: install it, for example with apt install nats-server")


@pytest.fixture
def servers(nats_program, tmp_path):
    """Three servers for one test, which may kill them."""
    with Servers(tmp_path / "nats") as started:
        yield started


@pytest.fixture(scope="module")
def shared_servers(nats_program, tmp_path_factory):
    """Three servers for the tests that kill none. Each must use a prefix of its own."""
    with Servers(tmp_path_factory.mktemp("nats")) as started:
        yield started
