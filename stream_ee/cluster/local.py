"""Three NATS servers on this machine's loopback, for the demo, the tests and the benchmark."""

import json
import os
import random
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

import httpx2
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from stream_ee.clinical.errors import InputError

_T = TypeVar("_T")

Host: TypeAlias = tuple[str, Sequence[str]]
"""A server's address, and the command that runs a program there."""

_HERE: Sequence[Host] = [("127.0.0.1", ())] * 3

_PATIENCE = 120
"""Seconds. It only stops a broken cluster from hanging its caller."""

_OPEN_CONFIG = """
server_name: $NATS_NAME
listen: $NATS_WORKERS
http: $NATS_MONITOR
jetstream { store_dir: $NATS_DATA }
cluster { name: stream-ee, listen: $NATS_PEERS, routes: $NATS_ROUTES }
mqtt { listen: $NATS_DEVICES }
ping_interval: "2s"
ping_max: 2
"""
"""deploy/cluster/nats.conf with no TLS and no passwords. Both read the same variables."""


def find_program() -> str | None:
    """Debian puts `nats-server` in a folder that only root's PATH has."""
    return shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


class Server:
    """One `nats-server` process. It keeps its ports and its data when it is started again."""

    def __init__(self, name: str, folder: Path, ports: list[int], host: Host) -> None:
        self.host, self._runner = host
        self.host_name = self.host.replace("127.0.0.1", "localhost")
        """What a certificate for a route must match."""
        self.name, self.data, self.log = name, folder / name, folder / f"{name}.log"
        self.port, self.mqtt_port, self.route_port, self.monitor_port = ports
        self.url = f"nats://{self.host}:{self.port}"
        self.mqtt_url = f"mqtt://{self.host}:{self.mqtt_port}"
        self.process: subprocess.Popen[bytes] | None = None

    def launch(self, config: Path, routes: list[str]) -> None:
        if not (program := find_program()):
            raise InputError("nats-server is not installed. On Debian: apt install nats-server")
        listen = "0.0.0.0" if self._runner else self.host
        variables = {
            "NATS_NAME": self.name,
            "NATS_HOST": self.host_name,
            "NATS_DATA": str(self.data),
            "NATS_WORKERS": f"{listen}:{self.port}",
            "NATS_DEVICES": f"{listen}:{self.mqtt_port}",
            "NATS_PEERS": f"{listen}:{self.route_port}",
            "NATS_MONITOR": f"{listen}:{self.monitor_port}",
            "NATS_ROUTES": routes,
        }
        # The server parses each variable as it would a value in the file.
        quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in variables.items()}
        with self.log.open("a") as log:
            command = [*self._runner, program, "-c", str(config)]
            self.process = subprocess.Popen(
                command, cwd=config.parent, env=os.environ | quoted, stderr=log
            )

    def kill(self) -> None:
        """Stop it with no warning, as a crash would."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def takes_devices(self) -> bool:
        """Connect once. A server sets MQTT up at that, and may fail to once another is down."""
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect(self.host, self.mqtt_port)
        while not client.is_connected() and client.loop() == MQTTErrorCode.MQTT_ERR_SUCCESS:
            pass
        connected = client.is_connected()
        client.disconnect()
        return connected

    def ask(self, path: str) -> dict[str, Any]:
        """What the monitoring port says, or nothing if it does not answer."""
        if not self.process:
            return {}
        if self.process.poll() is not None:
            raise InputError(f"{self.name} stopped: {self.log.read_text()[-2000:]}")
        url = f"http://{self.host}:{self.monitor_port}/{path}"
        try:
            return dict(httpx2.get(url, verify=False, trust_env=False, timeout=1).json())
        except httpx2.TransportError:
            return {}

    def streams(self) -> dict[str, dict[str, Any]]:
        """Each stream that it has a copy of, with its `leader` and other `replicas`."""
        return {
            stream["name"]: stream.get("cluster", {})
            for account in self.ask("jsz?streams=true").get("account_details", [])
            for stream in account.get("stream_detail", [])
        }

    def leads(self, stream: str) -> bool:
        return self.streams().get(stream, {}).get("leader") == self.name

    def is_ready(self) -> bool:
        """The whole health check can fail for good, over a consumer that MQTT has replaced."""
        return self.ask("healthz?js-server-only=true").get("status") == "ok" and all(
            all(replica["current"] for replica in copies.get("replicas", []))
            if copies.get("leader") == self.name
            else copies.get("leader")
            for copies in self.streams().values()
        )


class Servers:
    """`with Servers(folder) as servers` runs a cluster, and kills it afterwards.

    `config` is a file like deploy/cluster/nats.conf. Without one, anyone on this machine may
    connect.
    """

    def __init__(
        self, folder: Path, config: Path | None = None, hosts: Sequence[Host] = _HERE
    ) -> None:
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        self._open = not config
        if not config:
            config = folder / "nats.conf"
            config.write_text(_OPEN_CONFIG)
        self._config = config.resolve()
        ports = free_ports(12)
        self.all = [Server(f"nats-{n + 1}", folder, ports[n::3], hosts[n]) for n in range(3)]
        self.url = ",".join(server.url for server in self.all)
        """What a worker takes as `--broker`."""
        self.mqtt_url = ",".join(server.mqtt_url for server in self.all)
        """What `replay` takes as `--broker`."""

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.__exit__)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for server in self.all:
            server.kill()

    def start(self) -> None:
        """Start each server that is not running, and wait until all have caught up."""
        if not any(server.data.exists() for server in self.all):
            self._form()
        self._launch()
        _wait_for(self._are_ready, "the NATS servers to form a cluster")
        if self._open:
            for server in self.all:
                _wait_for(server.takes_devices, f"{server.name} to take MQTT connections")

    def _launch(self) -> None:
        routes = [f"nats://{server.host_name}:{server.route_port}" for server in self.all]
        for server in self.all:
            if not server.process:
                server.launch(self._config, routes)
                time.sleep(0.3)  # This makes a cluster of two rare.

    def _are_ready(self) -> bool:
        return all(server.is_ready() for server in self.all)

    def _form(self) -> None:
        """The first election can leave a healthy server out for good. Then all begin afresh."""
        for _ in range(3):
            self._launch()
            if self._have_all_joined():
                return
            for server in self.all:
                server.kill()
                shutil.rmtree(server.data)
        raise TimeoutError(f"The NATS servers form no cluster of three: see {self.all[0].log}.")

    def _have_all_joined(self) -> bool:
        for _ in range(60):
            elected = self._are_ready()
            time.sleep(0.5)  # Just after the election, each still reports the size that it expects.
            sizes = [
                each.ask("jsz").get("meta_cluster", {}).get("cluster_size") for each in self.all
            ]
            if elected and sizes == [3, 3, 3]:
                return True
        return False

    def leader(self, stream: str) -> Server:
        """The server that leads this stream, once there is one."""
        return _wait_for(
            lambda: next((server for server in self.all if server.leads(stream)), None),
            f"a leader of {stream}",
        )


def free_ports(count: int) -> list[int]:
    """From below the range that outgoing connections take theirs from, so that they stay free."""
    ports: set[int] = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(10_000, 32_768)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)


def _wait_for(find: Callable[[], _T | None], what: str) -> _T:
    deadline = time.monotonic() + _PATIENCE
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {_PATIENCE} seconds for {what}.")
        time.sleep(0.1)
    return found
