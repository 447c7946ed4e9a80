"""A real wary-server for the tests, from $WARY_BIN_DIR or else build/bin."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wary

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("WARY_BIN_DIR", ROOT / "build/bin"))


def free_port():
    """It is below those that the system hands out, so no client takes it during a restart."""
    while True:
        port = 10000 + int.from_bytes(os.urandom(2), "big") % 20000
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return port


class Server:
    def __init__(self, folder, *flags):
        self.address = "127.0.0.1:0"
        self._command = [BIN / "wary-server", f"--data_dir={folder}", *flags]
        self.start()

    def start(self):
        """Starts again on the same address and data."""
        self.launch([*self._command, f"--listen={self.address}"])

    def launch(self, command):
        """Runs a command that ends by starting a server."""
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
        with self.process.stdout as output:
            line = next((line for line in output if line.startswith("listening on ")), None)
        assert line, "the server did not start"
        self.address = line.split()[-1]

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class NoisyPlant:
    """Two states and one action, unstable without control."""

    a = np.array([[1.02, 0.2], [-0.1, 1.0]])
    b = np.array([[0.05], [0.5]])
    config = wary.Config(
        [wary.Signal("position", scale=0.1, weight=1), wary.Signal("speed", scale=0.1, weight=1)],
        [wary.Signal("force", scale=0.1, weight=0.1, target=0)],
    )

    def __init__(self):
        self.state = np.zeros(2)
        self._random = np.random.default_rng(1)

    def apply(self, action):
        self.state = self.a @ self.state + self.b @ action + self._random.normal(0, 0.1, 2)

    def drive(self, loop, steps):
        for _ in range(steps):
            self.apply(loop.step(self.state).reply.action)


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch):
    monkeypatch.delenv("WARY_SERVER", raising=False)
    monkeypatch.delenv("WARY_TOKEN", raising=False)


@pytest.fixture
def start_server(tmp_path_factory):
    servers = []

    def start(*flags):
        servers.append(Server(tmp_path_factory.mktemp("data"), *flags))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def client(server):
    with wary.Client(server.address) as client:
        yield client


@pytest.fixture
def plant(client):
    """A plant whose session is "plant"."""
    client.create_session(NoisyPlant.config, "plant")
    return NoisyPlant()
