"""One table of scenarios, played by the C++ loop and by the Python one against a real server."""

import contextlib
import math
import resource
import signal
import subprocess
from operator import methodcaller as do

import pytest
from conftest import BIN
from loops import DEADLINE, LOOPS, keeps_control
from network import NameServer, Relay, WebProxy

import wary
from wary import Config, Signal, SignalChange

PATIENT = 60
STATE = [0.5, 0.5]
CONFIG = Config(
    [Signal("level"), Signal("flow")], [Signal("valve", min=0, max=10, max_rate=2)], delay_steps=3
)


class Stage:
    """A server with the session "tank", a loop on it, and an operator. Its methods are the acts."""

    def __init__(self, kind, server, environment, cleanup):
        self._kind, self._server = kind, server
        self._environment, self._cleanup = environment, cleanup
        self._address = server.address
        self._commands = []
        self._operator().create_session(CONFIG, "tank")

    def _own(self, thing):
        return self._cleanup.enter_context(contextlib.closing(thing))

    def _operator(self):
        return self._own(wary.Client(self._server.address))

    def through_a_relay(self):
        self._relay = self._own(Relay(self._server))
        self._names = self._own(NameServer())
        self._address = f"dns://{self._names.address}/wary.test:{self._relay.port}"

    def with_a_web_proxy(self, *variables):
        for variable in variables:
            self._environment.setenv(variable, f"http://{self._own(WebProxy()).address}")

    def attach(self, deadline=PATIENT):
        self._loop = self._own(self._kind(self._address, "tank", deadline))

    def step(self, expect="OK", state=STATE, **options):
        code, action = self._loop.step(state, **options)
        assert code == expect
        self._commands += action

    def bad_reading(self, **options):
        self.step("INVALID_ARGUMENT", [math.nan, 0], **options)

    def unanswered(self, count=1, **options):
        for _ in range(count):
            code, action = self._loop.step(STATE, **options)
            assert code in ("DEADLINE_EXCEEDED", "UNAVAILABLE")
            self._commands += action

    def regains_control(self):
        keeps_control(self._loop, STATE)

    def commands(self, action):
        assert self._commands[-1] == action

    def update(self, **targets):
        changes = [SignalChange(name, target=target) for name, target in targets.items()]
        self._operator().update_session("tank", signals=changes)

    def targets(self, *expected):
        states = self._operator().get_session("tank").config.states
        assert tuple(state.target for state in states) == expected

    def stray(self, sequence):
        self._operator().step_batch([wary.StepRequest("tank", sequence, STATE)])

    def successor(self):
        self._successor = self._operator().attach("tank", deadline=PATIENT)
        for _ in range(100):
            self.successor_drives()

    def successor_drives(self):
        assert self._successor.step(STATE).error is None

    def store_nothing(self):
        limit = (4096, resource.RLIM_INFINITY)
        resource.prlimit(self._server.process.pid, resource.RLIMIT_FSIZE, limit)

    def crash(self):
        self._server.kill()

    def stop(self):
        self._server.process.send_signal(signal.SIGTERM)
        assert self._server.process.wait() == 0

    def start(self):
        self._server.start()

    def pause(self):
        self._server.pause()

    def resume(self):
        self._server.resume()

    def lose(self, message):
        self._relay.lose = message

    def silence_connections(self, new_ones_too=False):
        self._relay.silent = math.inf if new_ones_too else self._relay.connections

    def mend_the_network(self):
        self._relay.silent = self._relay.connections

    def close_the_address(self):
        self._relay.close()

    def move(self, host):
        self._relay = self._own(Relay(self._server, host, self._relay.port))
        self._names.host = host

    def name_server_says(self, code):
        self._names.code = code

    def silence_the_name_server(self):
        self._names.host = None


PATIENTLY = [do("attach"), do("step")]
IN_TIME = [do("attach", DEADLINE), do("regains_control")]
RELAYED = [do("through_a_relay"), *IN_TIME]
RESTART = [do("crash"), do("start")]
SET = do("step", setpoint=[1, 1])
UPDATE = do("update", level=2)
STEP = do("step")
BLIND = do("step", state=[math.nan, 0], missing=[0])
REGAIN = do("regains_control")
UPDATE_WON = do("targets", 2, 1)  # And the target that it did not name is still the loop's.
LOOP_WON = do("targets", 1, 1)
SET_UNHEARD = do("unanswered", setpoint=[1, 1])

SCENARIOS = {
    # The latest intent wins.
    "update, then a refused step": [*PATIENTLY, SET, UPDATE, do("bad_reading"), STEP, UPDATE_WON],
    "update, then a gap": [*PATIENTLY, SET, UPDATE, do("step", after_gap=True), UPDATE_WON],
    "update, then a crash": [*PATIENTLY, SET, UPDATE, *RESTART, STEP, UPDATE_WON],
    "update, then a setpoint that a crash loses": [
        *PATIENTLY, UPDATE, do("store_nothing"), SET, *RESTART, STEP, LOOP_WON,
    ],
    "a setpoint that a crash loses, then an update": [
        *PATIENTLY, do("store_nothing"), SET, *RESTART, UPDATE, STEP, UPDATE_WON,
    ],
    "that update outlives a second crash": [
        *PATIENTLY, do("store_nothing"), SET, *RESTART, UPDATE, *RESTART, STEP, UPDATE_WON,
    ],
    "that update outlives a clean stop": [
        *PATIENTLY, do("store_nothing"), SET, *RESTART, UPDATE, do("stop"), do("start"), STEP,
        UPDATE_WON,
    ],
    "update, then a setpoint beside a bad reading": [
        *PATIENTLY, UPDATE, do("bad_reading", setpoint=[1, 1]), STEP, LOOP_WON,
    ],
    "update, then a setpoint during an outage": [
        *IN_TIME, UPDATE, do("crash"), SET_UNHEARD, do("start"), REGAIN, LOOP_WON,
    ],
    "a setpoint during an outage, then an update": [
        *IN_TIME, do("crash"), SET_UNHEARD, do("start"), UPDATE, REGAIN, UPDATE_WON,
    ],
    "a refused setpoint is dropped": [
        *PATIENTLY, SET, UPDATE, do("step", "INVALID_ARGUMENT", setpoint=[math.nan, 0]), STEP,
        UPDATE_WON,
    ],
    "the reply to a reminder is lost": [
        do("through_a_relay"), *PATIENTLY, do("bad_reading", setpoint=[1, 1]), do("lose", "reply"),
        STEP, LOOP_WON,
    ],
    # A reading that is declared missing is no bad reading.
    "a missing reading is answered, after a crash too": [
        *PATIENTLY, BLIND, *RESTART, BLIND, do("bad_reading"), STEP,
    ],
    "a refused setpoint beside a missing reading is dropped": [
        *PATIENTLY, SET, do("bad_reading", missing=[0], setpoint=[math.nan, 0]), STEP, LOOP_WON,
    ],
    "a wrong index does not cost the setpoint": [
        *PATIENTLY, do("step", "INVALID_ARGUMENT", missing=[2], setpoint=[1, 1]), STEP, LOOP_WON,
    ],
    # A stray step costs the loop nothing.
    **{
        f"a stray step numbered {number}": [*PATIENTLY, do("stray", number), STEP, STEP]
        for number in (2, 3, 10**6, 2**63, 2**64 - 1)
    },
    "a stray step before attaching": [do("stray", 2**64 - 1), do("stray", 2**63), *PATIENTLY],
    "a stray step, then a restart": [
        *PATIENTLY, do("stray", 10**6), do("stop"), do("start"), STEP,
    ],
    **{
        f"a stray step numbered {number}, which a crash loses": [
            *PATIENTLY, do("store_nothing"), do("stray", number), STEP, STEP, SET, *RESTART, STEP,
            LOOP_WON, UPDATE, do("bad_reading"), STEP, UPDATE_WON,
        ]
        for number in (10**6, 2**63 - 3, 2**63)
    },
    "a stray step hides no setpoint": [
        *PATIENTLY, do("bad_reading", setpoint=[1, 1]), do("stray", 10**6), STEP, LOOP_WON,
    ],
    "a successor is no stray": [
        *PATIENTLY, do("successor"), do("step", "ABORTED"), do("successor_drives"),
    ],
    "nor is one that came while the loop was cut off": [
        do("through_a_relay"), *PATIENTLY, do("successor"), do("lose", "request"),
        do("step", "FAILED_PRECONDITION"), do("successor_drives"),
    ],
    # The network.
    "a connection dies silently": [*RELAYED, do("silence_connections"), do("unanswered"), REGAIN],
    "the network is silent for a while": [
        *RELAYED, do("silence_connections", new_ones_too=True), do("unanswered", 12),
        do("mend_the_network"), REGAIN,
    ],
    "the server moves": [*RELAYED, do("close_the_address"), do("move", "127.0.0.2"), REGAIN],
    "the server moves, and its old address is silent": [
        *RELAYED, do("silence_connections", new_ones_too=True), do("move", "127.0.0.2"), REGAIN,
    ],
    "the server moves, and has no name meanwhile": [
        *RELAYED, do("name_server_says", 3), do("close_the_address"), do("unanswered", 12),
        do("move", "127.0.0.2"), do("name_server_says", 0), REGAIN,
    ],
    "the server stalls while the name server is down": [
        *RELAYED, do("silence_the_name_server"), do("pause"), do("unanswered", 8), do("resume"),
        REGAIN,
    ],
    "a web proxy is not for plants": [
        do("with_a_web_proxy", "http_proxy", "https_proxy"), *RELAYED,
    ],
    "no proxy is for loopback": [
        do("with_a_web_proxy", "http_proxy", "https_proxy", "grpc_proxy"), *PATIENTLY,
    ],
    # The safe action.
    "an absurd applied action is not held": [
        *IN_TIME, do("crash"), do("unanswered", applied_action=[4]),
        do("unanswered", applied_action=[32767]), do("commands", 4),
    ],
}  # fmt: skip


@pytest.mark.parametrize("language", LOOPS)
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(server, monkeypatch, name, language):
    with contextlib.ExitStack() as cleanup:
        stage = Stage(LOOPS[language], server, monkeypatch, cleanup)
        for act in SCENARIOS[name]:
            print(act)  # pytest shows how far a failing scenario got.
            act(stage)


@pytest.mark.parametrize("variable", ["http_proxy", "https_proxy", "grpc_proxy"])
def test_the_command_and_the_health_check_pass_a_proxy_by(server, monkeypatch, variable):
    with contextlib.closing(WebProxy()) as proxy:
        monkeypatch.setenv(variable, f"http://{proxy.address}")
        address = server.address.replace("127.0.0.1", "localhost")
        for words in ["health"], ["sessions", "list"]:
            subprocess.run([BIN / "wary", *words, f"--server={address}"], check=True)
        with wary.Client(address) as client:
            client.check_health()
        assert proxy.requests == []


def test_grpc_proxy_is_followed_beyond_loopback(monkeypatch):
    with contextlib.closing(WebProxy()) as proxy:
        monkeypatch.setenv("grpc_proxy", f"http://{proxy.address}")
        assert subprocess.run([BIN / "wary", "health", "--server=one.test:1"]).returncode != 0
        with wary.Client("two.test:2") as client, pytest.raises(wary.Error):
            client.check_health()
        assert set(proxy.requests) == {"CONNECT one.test:1", "CONNECT two.test:2"}
