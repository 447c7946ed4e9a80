"""The C header and the PID that the command exports, each run on a plant."""

import copy
import ctypes
import dataclasses
import json
import math
import subprocess

import numpy as np
import pytest
from pipe import CONFIG, Pipe, command, incumbent, learned, refusal

from wary import Config, Signal, SignalChange

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Werror", "-O2"]
WRAPPER = """
#include "Loop-1.h"
#include "Loop-1.h"
#include "twin.h"
static loop_1_controller controller;
const char *session = LOOP_1_SESSION, *states[] = LOOP_1_STATE_NAMES;
void start(const double *action) { loop_1_start(&controller, action); }
int step(const double *reading, const double *applied, double *action) {
  return loop_1_step(&controller, reading, applied, action);
}
#if LOOP_1_MEMORY > 0
void aim(const double *setpoint) {
  for (int i = 0; i < LOOP_1_STATES; ++i) controller.setpoint[i] = setpoint[i];
}
#endif
"""


def doubles(values):
    return None if values is None else (ctypes.c_double * len(values))(*values)


class Header:
    """A session's header, compiled and started."""

    def __init__(self, server, session_id, folder, action):
        for name in "Loop-1.h", "twin.h":
            command(server, "sessions", "policy", session_id, folder / name)
        (folder / "wrapper.c").write_text(WRAPPER)
        # With no library to link against, any call to one would be an error.
        alone = ["-ffreestanding", "-fno-stack-protector", "-nostdlib", "-Wl,--no-undefined"]
        for words in (
            ["cc", "-std=c99", *alone, "-shared", "-fPIC", "wrapper.c", "-o", "loop.so"],
            ["c++", "-x", "c++", "-fsyntax-only", "wrapper.c"],
        ):
            subprocess.run([*words, *STRICT], cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "loop.so"))
        self.library.start(doubles(action))
        self._action = doubles(action)

    def step(self, reading, applied=None):
        self.held = self.library.step(doubles(reading), doubles(applied), self._action)
        return np.array(self._action)


class Coupled:
    """Three lags, each moved by all three actions, with noise of their own and in their sensors."""

    b = np.array([[0.5, 0.3, 0.1], [0.2, 0.5, 0.3], [-0.3, 0.1, 0.5]])

    def __init__(self, pole, delay, sensor_noise):
        self.pole, self.sensor_noise = pole, sensor_noise
        self.state, self.pipe = np.zeros(3), [np.zeros(3)] * delay
        self.random = np.random.default_rng(1)

    def read(self):
        return self.state + self.random.normal(0, self.sensor_noise, 3)

    def apply(self, action):
        acting, *self.pipe = [*self.pipe, action]
        self.state = self.pole * self.state + self.b @ acting + self.random.normal(0, 0.1, 3)


def run_both(loop, header, plant, setpoint=lambda _: None):
    """The actions of the frozen session, and of the header on a plant of its own."""
    twin, served, alone = copy.deepcopy(plant), [], []
    for step in range(10_000):
        if (aim := setpoint(step)) is not None:
            header.library.aim(doubles(aim))
        reply = loop.step(plant.read(), setpoint=aim).reply
        served.append(reply.action)
        alone.append(header.step(np.ravel(twin.read())))
        plant.apply(served[-1])
        twin.apply(alone[-1])
    return np.array(served), np.array(alone)


def follow(loop, header, plant, steps):
    """The session drives and the header is told, until the two have the same past."""
    applied = None
    for _ in range(steps):
        reading = np.ravel(plant.read())
        header.step(reading, applied)
        applied = loop.step(reading).reply.action
        plant.apply(applied)
    reading = np.ravel(plant.read())
    plant.apply(header.step(reading, applied))
    loop.step(reading)


def test_a_header_with_memory_follows_setpoints_within_limits_and_rates(server, client, tmp_path):
    valve = dataclasses.replace(CONFIG.actions[0], max_rate=1.5)
    pipe, loop = learned(client, dataclasses.replace(CONFIG, actions=[valve]))
    client.update_session("pipe", mode="frozen", signals=[SignalChange("valve", max=47)])
    header = Header(server, "pipe", tmp_path, [40])
    follow(loop, header, pipe, 1000)
    served, alone = run_both(loop, header, pipe, lambda k: [[50], [58], [44], [63]][k // 250 % 4])
    assert abs(served - alone).max() < 1e-9
    assert alone.max() == 47
    assert abs(np.diff(alone[:, 0])).max() == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("kind", "plant", "delay_steps"),
    [("affine", Coupled(0.9, 2, 0), 2), ("memory", Coupled(0.9, 1, 0.2), 0)],
)
def test_a_header_shares_out_what_a_limit_holds_back(
    server, client, tmp_path, kind, plant, delay_steps
):
    actions = [Signal(scale=0.3, min=-0.25, max=0.3, weight=0.1) for _ in range(3)]
    config = Config([Signal(scale=0.3) for _ in range(3)], actions, delay_steps=delay_steps)
    client.create_session(config, "s")
    loop = client.attach("s", deadline=60)
    for _ in range(1500):
        plant.apply(loop.step(plant.read()).reply.action)
    assert client.update_session("s", mode="frozen").report.model_kind == kind
    header = Header(server, "s", tmp_path, [0, 0, 0])
    follow(loop, header, plant, 1000)
    served, alone = run_both(loop, header, plant)
    assert abs(served - alone).max() < 1e-9
    held = ((alone == -0.25) | (alone == 0.3)).sum(axis=1)
    assert {0, 1, 2, 3} == set(held)


def test_a_header_takes_over_at_rest_and_holds_through_bad_values(server, client, tmp_path):
    learned(client)
    header, pipe = Header(server, "pipe", tmp_path, [40]), Pipe()
    assert header.step([50]) == pytest.approx([40], abs=1e-6)
    pipe.load = 3
    for step in range(400):
        last = header.step([pipe.read()], applied=[[math.nan], [65535], None][step % 3])
        pipe.apply(last)
        assert not header.held
    assert pipe.level == pytest.approx(50, abs=0.2)
    for reading in math.nan, math.inf, -1e308:
        assert (header.step([reading]), header.held) == (last, 1)
    pipe.load = 0
    for _ in range(200):
        pipe.apply(header.step([pipe.read()]))
    assert pipe.level == pytest.approx(50, abs=0.2)


def test_a_header_differs_only_from_a_reading_that_the_session_flags(server, client, tmp_path):
    valve = dataclasses.replace(CONFIG.actions[0], min=None)
    pipe, loop = learned(client, dataclasses.replace(CONFIG, actions=[valve]))
    client.update_session("pipe", mode="frozen")
    header = Header(server, "pipe", tmp_path, [40])
    follow(loop, header, pipe, 1000)
    misses, faults, sent = [], {}, None
    for step in range(1200):
        reading = pipe.read() + 20 * (step == 200)
        applied = [65535] if step == 100 else sent
        reply = loop.step(reading, applied_action=applied).reply
        misses.append(abs(header.step([reading], applied) - reply.action).max())
        faults.setdefault(reply.data_fault, step)
        pipe.apply(sent := reply.action)
    assert (faults["impossible_action"], faults["outlier"]) == (100, 200)
    assert max(misses[:200]) < 1e-9
    assert misses[200] > 1
    assert max(misses[-100:]) < 1e-9


def test_a_header_goes_the_short_way_round_and_keeps_names_as_text(server, client, tmp_path):
    text = '*/ "\\ ??/ {{name}} %s é\u2028 #error'
    angle = Signal(text, min=-math.pi, max=math.pi, periodic=True, scale=0.2, target=3)
    client.create_session(Config([angle], [Signal("u", scale=0.2)], approximator="linear"), text)
    loop, state, noise = client.attach(text, deadline=60), 3.0, np.random.default_rng(1).normal
    for _ in range(300):
        state = math.remainder(state + loop.step(state).reply.action[0] + noise(0, 0.1), math.tau)
    client.update_session(text, mode="frozen")
    header = Header(server, text, tmp_path, [0])
    for name in "session", "states":
        assert ctypes.c_char_p.in_dll(header.library, name).value.decode() == text
    for reading in 2.5, -3, 3 + 5 * math.tau, -2 - math.tau:
        expected = client.evaluate(text, [[reading]]).action[0]
        assert header.step([reading]) == pytest.approx(expected, abs=1e-9)


def test_what_a_header_cannot_follow_is_refused(server, client, tmp_path):
    x, u = Signal("x", min=-1, max=1), Signal("u", scale=1)
    for cause, config in {
        "RBF": Config([x], [u]),
        "fallback_gain": Config([x], [u], approximator="linear", fallback_gain=[[-1]]),
        "max_rate": Config([Signal("x")], [Signal("u", max_rate=1)]),
    }.items():
        client.create_session(config, cause)
        code, message = refusal(server, "sessions", "policy", cause, tmp_path / "loop.h")
        assert code == 1
        assert cause in message
    assert not list(tmp_path.iterdir())


def sensitivity_peak(gains, period, plant):
    """Of the discrete PID that docs/take-away.md writes out, on a true transfer function."""
    x = np.exp(-1j * np.geomspace(1e-4, np.pi, 4000))
    slope = (1 - x) / (period + gains["tf"] * (1 - x))
    pid = gains["kp"] + gains["ki"] * period * x / (1 - x) + gains["kd"] * slope
    return abs(1 / (1 + pid * plant(x))).max()


def test_the_pid_is_in_seconds_and_as_robust_on_the_plant_as_it_says(server, client):
    learned(client)
    pole = math.exp(-1 / 15)
    costs = {}
    for peak in 1.3, 1.6:
        design = json.loads(
            command(server, "sessions", "pid", "pipe", "--json", f"--max_peak={peak}")
        )
        assert design["time_unit"] == "seconds"
        for form in "pi", "pid":
            gains = design[form]
            true = sensitivity_peak(gains, 2, lambda x: 1.5 * (1 - pole) * x**9 / (1 - pole * x))
            assert gains["sensitivity_peak"] <= peak
            assert true == pytest.approx(peak, abs=0.12)
            assert gains["ki"] == pytest.approx(gains["kp"] / gains["ti"])
            assert gains["kd"] == pytest.approx(gains["kp"] * gains["td"])
            costs[peak, form] = gains["load_cost"]
        assert design["pi"]["kd"] == 0 < design["pid"]["kd"]
    # No PID foresees a dead time as Wary's policy does.
    assert 1 < costs[1.6, "pid"] < costs[1.6, "pi"] < costs[1.3, "pi"]
    table = command(server, "sessions", "pid", "pipe")
    assert f"{design['pid']['ti']:.4g}" in table
    assert "Standard: Ti, s" in table


@pytest.mark.parametrize(("pole", "effect", "delay"), [(0.9, -0.5, 3), (1.05, 0.5, 0)])
def test_a_pid_holds_a_plant_that_needs_no_memory(server, client, pole, effect, delay):
    client.create_session(Config([Signal(scale=0.3)], [Signal(scale=0.3)], delay_steps=delay), "s")
    loop, noise = client.attach("s", deadline=60), np.random.default_rng(1).normal
    state, sent = 0.0, [0.0] * delay
    for _ in range(2000):
        sent.append(loop.step(state).reply.action[0])
        state = pole * state + effect * sent.pop(0) + noise(0, 0.1)
    assert client.get_session("s").report.model_kind == "affine"
    design = json.loads(command(server, "sessions", "pid", "s", "--json"))
    gains = design["pi"]
    assert design["time_unit"] == "steps"
    assert gains["load_cost"] is None
    assert 1 <= gains["setpoint_cost"] < 3
    # (z - pole) z^delay (z - 1) + effect (kp (z - 1) + ki)
    open_loop = np.polymul(np.poly([pole, 1]), [1] + [0] * delay)
    feedback = effect * np.array([gains["kp"], gains["ki"] - gains["kp"]])
    assert abs(np.roots(np.polyadd(open_loop, feedback))).max() < 1
    assert sensitivity_peak(gains, 1, lambda x: effect * x ** (1 + delay) / (1 - pole * x)) < 2


def test_a_seasoned_session_gives_a_pid_while_a_limit_holds_it(server, client):
    pipe, loop = learned(client)
    client.update_session("pipe", signals=[SignalChange("valve", max=42)])
    assert pipe.drive(loop, 5, setpoint=60)[-1].status == "saturated"
    assert "Sensitivity peak" in command(server, "sessions", "pid", "pipe")
    client.update_session("pipe", mode="watch")
    assert "nominal" in refusal(server, "sessions", "pid", "pipe")[1]


def test_a_pid_is_refused_where_it_would_be_a_guess(server, client, plant):
    for name in "new", "undithered":
        client.create_session(CONFIG, name)
    levels, valves = np.array(list(incumbent(3000, dither=0.05))).T
    client.train("undithered", levels[:, None], valves[:, None])
    for words, code, cause in [
        (["plant"], 1, "the session has 2 and 1"),
        (["new"], 1, "until the session's status is nominal"),
        (["undithered"], 1, "Add dither"),
        (["new", "--max_peak=1"], 2, "above 1"),
        (["new", "--max_peak=nan"], 2, "above 1"),
        (["nobody"], 4, "nobody"),
    ]:
        failure = refusal(server, "sessions", "pid", *words)
        assert failure[0] == code
        assert cause in failure[1]
