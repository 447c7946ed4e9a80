"""docker/haproxy.cfg in a real HAProxy, where one server stands for every replica."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import grpc
import pytest
from conftest import ROOT
from loops import DEADLINE, LOOPS, CppLoop, keeps_control
from network import NameServer

import wary
from wary import Config, Signal
from wary._api import MESSAGES, SERVICE

CONFIG = Path(os.environ.get("WARY_PROXY_CONFIG", ROOT / "docker/haproxy.cfg"))
PATIENT = 60
STATES = 32  # Enough for a watch to fill every buffer within seconds.
STATE = [0.5] * STATES


class Proxy:
    """The shipped config, but for its name server. It leads to the session "plant"."""

    def __init__(self, folder, start_server, cleanup):
        self.ca = folder / "cert.pem"
        key = folder / "cert.pem.key"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=wary"
        names = "subjectAltName=IP:127.0.0.1,DNS:localhost"
        files = ["-keyout", key, "-out", self.ca]
        subprocess.run(["openssl", *request.split(), "-addext", names, *files], check=True)
        self.server = start_server(f"--tls_cert={self.ca}", f"--tls_key={key}")
        self.direct = cleanup.enter_context(wary.Client(self.server.address, tls_ca=self.ca))
        states = [Signal() for _ in range(STATES)]
        self.direct.create_session(Config(states, [Signal()], mode="frozen"), "plant")

        self.names = cleanup.enter_context(closing(NameServer()))
        text = CONFIG.read_text().replace("parse-resolv-conf", f"nameserver a {self.names.address}")
        # Clients could share a connection only within a thread, so one thread is the worst case.
        (folder / "haproxy.cfg").write_text(text + "\nglobal\n  nbthread 1\n")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        replica = self.server.address.replace("127.0.0.1", "localhost")
        settings = {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "WARY_LISTEN": self.address,
            "WARY_CERT": self.ca,
            "WARY_CA": self.ca,
            "WARY_REPLICA_NAME": "localhost",
            **{f"WARY_REPLICA_{i}": replica for i in (1, 2, 3)},
        }
        process = subprocess.Popen(["haproxy", "-db", "-f", folder / "haproxy.cfg"], env=settings)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)

        credentials = grpc.ssl_channel_credentials(self.ca.read_bytes())
        options = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
        self.channel = cleanup.enter_context(
            grpc.secure_channel(self.address, credentials, options)
        )
        self.channel.unary_unary("/grpc.health.v1.Health/Check")(
            b"", timeout=PATIENT, wait_for_ready=True
        )
        self._cleanup = cleanup

    def loop(self, kind):
        return self._cleanup.enter_context(closing(kind(self.address, "plant", DEADLINE, self.ca)))


@pytest.fixture
def proxy(tmp_path, start_server):
    with ExitStack() as cleanup:
        yield Proxy(tmp_path, start_server, cleanup)


def flood(loop):
    """Gives a watcher over 10 MB to read, in pieces that the server does not skip."""
    for _ in range(6000):
        if loop.step(STATE)[0] != "OK":
            keeps_control(loop, STATE)


@pytest.mark.parametrize("language", LOOPS)
def test_a_stalled_watch_stops_no_other_client(proxy, language):
    request = MESSAGES["wary.v1.WatchRequest"](session_id="plant").SerializeToString()
    watch = proxy.channel.unary_stream(f"/{SERVICE}/Watch")
    stalled = watch(request, metadata=[("wary-session-bin", b"plant")])
    next(stalled)
    flood(proxy.loop(LOOPS[language]))


def test_a_stalled_watch_stops_no_loop_of_its_own_client(proxy):
    loop = proxy.loop(CppLoop)
    loop.stall_a_watch()
    flood(loop)


def test_a_silent_client_is_probed_within_seconds(proxy):
    # The kernel lists each socket's timer as kind:hundredths of a second, and 02 is keepalive.
    def timers():
        rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
        ours = (row[5] for row in rows if row[1].endswith(f":{proxy.port:04X}") and row[3] == "01")
        return [int(timer[3:], 16) / 100 for timer in ours if timer.startswith("02:")]

    deadline = time.monotonic() + PATIENT
    while not (seconds := timers()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert max(seconds) <= 10


@pytest.mark.parametrize("code", [None, 2, 3, 5], ids=["silent", "failed", "unknown", "refused"])
def test_endure_an_outage_of_the_name_server(proxy, code):
    loop = proxy.loop(CppLoop)
    keeps_control(loop, STATE, seconds=2)
    proxy.names.host, proxy.names.code = (None, 0) if code is None else ("127.0.0.1", code)
    print(f"longest lapse: {keeps_control(loop, STATE, seconds=45):.2f} s")
