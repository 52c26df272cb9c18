"""The files in deploy/, and the commands that docs/deployment.md gives for them."""

import os
import re
import shutil
import signal
import ssl
import subprocess
from contextlib import contextmanager

import pytest
import trustme
from paho.mqtt.client import CallbackAPIVersion, Client

from stream_ee.daemon.settings import load_settings
from stream_ee.entropy.kernels.compiler import cache_folder
from tests.daemon.feeds import discharge, reading
from tests.processes import DEPLOY, SECRET, until

PASSWORD = "correct-horse"
GUIDE = (DEPLOY.parent / "docs/deployment.md").read_text("utf-8")


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def secure(brokers, authority):
    def start(more=""):
        broker = brokers(config="secure/mosquitto.conf", more=more)
        secrets = broker.folder / "secrets"
        secrets.mkdir()
        (broker.folder / "data").mkdir()
        shutil.copy(DEPLOY / "secure/acl", broker.folder)
        issued = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(secrets / "ca.crt")
        issued.cert_chain_pems[0].write_to_path(secrets / "broker.crt")
        issued.private_key_pem.write_to_path(secrets / "broker.key")
        users = ("stream-ee", "interface", "pig-01", "monitor-1")
        (secrets / "passwords").write_text("".join(f"{user}:{PASSWORD}\n" for user in users))
        subprocess.run(["mosquitto_passwd", "-U", secrets / "passwords"], check=True)
        (secrets / "broker-password").write_text(f"{PASSWORD}\n")
        broker.url, broker.secrets = broker.url.replace("mqtt:", "mqtts:"), secrets
        return broker.start()

    return start


@pytest.fixture
def check(cli, tmp_path):
    def run(*arguments, **settings):
        env = os.environ | {f"STREAM_EE_{k.upper()}": str(v) for k, v in settings.items()}
        done = cli("check", "--profile", "swine", *arguments, check=False, env=env, cwd=tmp_path)
        assert PASSWORD not in done.stdout + done.stderr
        return done

    return run


def test_over_tls_each_device_speaks_only_for_its_own_subject(secure, daemons):
    broker = secure()
    daemon = daemons(
        *("--profile", "swine", "--broker", broker.url),
        broker_username="stream-ee",
        broker_password_file=broker.secrets / "broker-password",
        broker_ca=broker.secrets / "ca.crt",
    ).start()

    def publish(user, *messages):
        broker.publish(messages, prepare=sign_in_as(user, broker))

    publish("pig-01", reading("pig-02", hr=90), discharge("pig-01"), reading("pig-01", hr=90))
    publish("monitor-1", reading("pig-03", hr=90), reading("pig-07", hr=90))
    publish("interface", *(reading("pig-09", n, hr=90) for n in range(500)), discharge("pig-09"))
    daemon.until("subjects WHERE name = 'pig-09' AND NOT active")
    subjects = daemon.query("SELECT name, active FROM subjects")
    assert subjects == [("pig-01", 1), ("pig-07", 1), ("pig-09", 0)]
    assert PASSWORD not in daemon.log


def sign_in_as(user, broker):
    def sign_in(client):
        client.username_pw_set(user, PASSWORD)
        client.tls_set_context(ssl.create_default_context(cafile=broker.secrets / "ca.crt"))

    return sign_in


@contextmanager
def subscribed(user, broker):
    """A client whose queue outlasts its connection. Gives the topics that it has received."""
    client, topics, granted = Client(CallbackAPIVersion.VERSION2, user, False), [], []
    sign_in_as(user, broker)(client)
    client.on_message = lambda _client, _data, message: topics.append(message.topic)
    client.on_subscribe = lambda *_: granted.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("stream-ee/#", 1)
    client.loop_start()
    until(lambda: granted)
    yield topics
    client.disconnect()
    client.loop_stop()


@pytest.mark.parametrize("restarted", [False, True])
def test_readings_wait_for_an_offline_daemon_after_a_sighup(secure, restarted):
    broker = secure()
    with subscribed("stream-ee", broker):
        pass
    if restarted:
        broker.stop()
        broker.start()
    broker.process.send_signal(signal.SIGHUP)
    until(lambda: "Reloading config" in (broker.folder / "log").read_text())
    five = [reading("pig-01", n, hr=90) for n in range(5)]
    with subscribed("monitor-1", broker) as overheard:
        broker.publish(five, prepare=sign_in_as("pig-01", broker))
        with subscribed("stream-ee", broker) as topics:
            broker.publish([discharge("pig-01")], prepare=sign_in_as("interface", broker))
            until(lambda: "stream-ee/pig-01/discharge" in topics)
    assert topics.count("stream-ee/pig-01/readings") == 5
    assert overheard == []


def test_check_reaches_the_broker_sends_a_test_and_says_what_is_wrong(secure, check, receiver):
    broker = secure()
    right = {
        "broker": broker.url,
        "broker_username": "stream-ee",
        "broker_password": PASSWORD,
        "broker_ca": broker.secrets / "ca.crt",
        "webhook_secret": SECRET,
    }
    assert check("--webhook", receiver.url, **right).returncode == 0
    assert receiver.got("test", condition="test")

    receiver.answer = lambda _: 401
    wrong = check("--webhook", receiver.url, **right | {"broker_username": "nobody"})
    assert wrong.returncode == 1
    assert "Not authorized" in wrong.stdout
    assert "HTTP 401" in wrong.stdout
    assert "certificate is not trusted" in check(**right | {"broker_ca": ""}).stdout


def test_a_client_certificate_takes_the_place_of_a_password(secure, authority, check):
    broker = secure(
        "cafile secrets/ca.crt\nrequire_certificate true\nuse_identity_as_username true\n"
    )
    identity = authority.issue_cert("stream-ee", common_name="stream-ee")
    identity.private_key_and_cert_chain_pem.write_to_path(broker.secrets / "daemon.pem")
    trusting = {"broker": broker.url, "broker_ca": broker.secrets / "ca.crt"}
    assert check(**trusting).returncode == 1
    assert check(**trusting, broker_cert=broker.secrets / "daemon.pem").returncode == 0


def test_the_example_configuration_loads(tmp_path):
    shutil.copy(DEPLOY / "stream-ee.toml", tmp_path)
    (tmp_path / "secrets").mkdir()
    for name in ("broker-password", "ca.crt", "webhook-secret"):
        (tmp_path / "secrets" / name).touch()
    settings = load_settings(tmp_path / "stream-ee.toml", {})
    assert [each.name for each in settings.destinations] == ["ward", "consultant", "technician"]
    assert settings.broker_ca == tmp_path / "secrets/ca.crt"


def test_compose_gets_what_it_requires_from_the_guide_and_passes_on_the_secret():
    compose = (DEPLOY / "compose.yaml").read_text("utf-8")
    written = set(re.findall(r"^(\w+)=", GUIDE.partition("> .env")[2], re.MULTILINE))
    required = set(re.findall(r"\$\{(\w+):\?", compose))
    passed_on = set(re.findall(r"(\w+): \$\{\1:", compose))
    assert required | {"STREAM_EE_WEBHOOK_SECRET"} <= written <= passed_on


def test_commands_run_as_the_services_user_share_its_compiled_code(tmp_path, monkeypatch):
    [home] = re.findall(r"useradd .*--home-dir (\S+)", GUIDE)
    [services] = re.findall(r"NUMBA_CACHE_DIR=(\S+)", (DEPLOY / "stream-ee.service").read_text())
    monkeypatch.setenv("HOME", f"{tmp_path}{home}")
    for name in "NUMBA_CACHE_DIR", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    assert str(cache_folder.__wrapped__()) == f"{tmp_path}{services}"
