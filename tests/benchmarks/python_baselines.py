"""Times the Python client against a bare gRPC echo, and what a Python user would run instead.

Usage: python tests/benchmarks/python_baselines.py [BIN_DIRECTORY]

Needs the wary package, and wary-server and wary-echo in that directory (default: build/bin). Prints
a Markdown table. A row whose library is not installed says so.
"""

import contextlib
import ctypes
import queue
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import numpy as np

import wary
from wary._api import MESSAGES, SERVICE

BIN = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2] / "build/bin"
TURN = 100  # The contestants take turns of this many steps, so that they see the same machine.


class LinearPlant:
    """A random plant of spectral radius 1.05, with additive noise."""

    def __init__(self, n, m):
        self._random = np.random.default_rng(1)
        self.a, self.b = self._random.normal(size=(n, n)), self._random.normal(size=(n, m))
        self.a *= 1.05 / max(abs(np.linalg.eigvals(self.a)))
        self.state = np.zeros(n)

    def apply(self, action):
        noise = self._random.normal(0, 0.1, len(self.state))
        self.state = self.a @ self.state + self.b @ action + noise


@contextlib.contextmanager
def serving(program):
    """Gives the address and the process id."""
    with tempfile.TemporaryDirectory() as data:
        command = [BIN / program, "--listen=127.0.0.1:0", f"--data_dir={data}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                yield server.stdout.readline().split()[-1].decode(), server.pid
            finally:
                server.kill()


def cpu_seconds(pid):
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def bare_stream(channel):
    """A step as a generated stub makes it, with no deadline and no arrays."""
    request, response = MESSAGES["wary.v1.StepRequest"], MESSAGES["wary.v1.StepResponse"]
    control = channel.stream_stream(
        f"/{SERVICE}/Control", request.SerializeToString, response.FromString
    )
    requests = queue.SimpleQueue()
    replies = control(iter(requests.get, None))

    def step(state):
        requests.put(request(session_id="bench", sequence=1000, state=state.tolist()))
        return next(replies).action[:]

    return step


def least_squares_and_riccati(n, m):
    """Recursive least squares, and SciPy's Riccati solve at every step."""
    from scipy.linalg import solve_discrete_are

    random = np.random.default_rng(2)
    model, spread = np.hstack([np.zeros((n, n)), np.eye(n, m)]), 100 * np.eye(n + m)
    state_cost, action_cost, last = np.eye(n), 0.1 * np.eye(m), np.zeros(n + m)

    def step(state):
        direction = spread @ last
        weight = direction / (1 + last @ direction)
        model[:] += np.outer(state - model @ last, weight)
        spread[:] -= np.outer(weight, direction)
        a, b = model[:, :n], model[:, n:]
        cost = solve_discrete_are(a, b, state_cost, action_cost)
        action = -np.linalg.solve(action_cost + b.T @ cost @ b, b.T @ cost @ a @ state)
        last[:] = *state, *(action + random.normal(0, 0.01, m))
        return last[n:]

    return step


def race(client, rival, steps):
    """Returns the seconds of each of Wary's steps and of the rival's, at 4 states and 2 actions."""
    signals = [wary.Signal(scale=0.1, weight=1)] * 4, [wary.Signal(scale=0.1, weight=0.1)] * 2
    loop = client.attach(client.create_session(wary.Config(*signals)).session_id, deadline=60)

    def ours(state):
        command = loop.step(state)
        assert not command.error, command.error
        return command.action

    runs = [(step, LinearPlant(4, 2), []) for step in (ours, rival)]
    for _ in range(steps // TURN):
        for step, plant, seconds in runs:
            for _ in range(TURN):
                start = time.perf_counter()
                action = step(plant.state)
                seconds.append(time.perf_counter() - start)
                plant.apply(action)
                plant.state = plant.state.clip(-100, 100)  # An echo controls nothing.
    return [seconds[TURN:] for _, _, seconds in runs]


def round_trip(client, _pid):
    with serving("wary-echo") as (address, _), grpc.insecure_channel(address) as channel:
        times = race(client, bare_stream(channel), 20_000)
    for percent in 50, 99, 99.9:
        yield f"Step from Python, p{percent}", *np.percentile(times, percent, axis=1)


def scipy_step(client, _pid):
    times = race(client, least_squares_and_riccati(4, 2), 2000)
    yield "Step from Python, p50", *np.median(times, axis=1)


def slicot_solve(_client, _pid):
    import control
    import slycot  # noqa: F401

    for n in 2, 4, 12, 32:
        plant = LinearPlant(n, n // 2)
        problem, seconds = (plant.a, plant.b, np.eye(n), 0.1 * np.eye(n // 2)), []
        for _ in range(200):
            start = time.perf_counter()
            control.dlqr(*problem, method="slycot")
            seconds.append(time.perf_counter() - start)
        yield f"Riccati solve, {n} states, p50", None, np.median(seconds)


def sac_step(client, pid):
    import gymnasium
    import stable_baselines3
    import torch

    from wary.gym import Plant

    steps = 600
    states = [wary.Signal(weight=1), wary.Signal(weight=0.1)]
    env = gymnasium.make("Pendulum-v1")
    plant = Plant(env, angles=[(0, 1)], states=states, actions=[wary.Signal(weight=0.001)])
    start = cpu_seconds(pid)
    plant.learn(client, client.create_session(plant.config).session_id, steps, seed=1)
    ours = cpu_seconds(pid) - start

    torch.set_num_threads(1)
    sac = stable_baselines3.SAC("MlpPolicy", env, seed=1, device="cpu")
    sac.learn(sac.learning_starts + 10)
    start = time.process_time()
    sac.learn(steps, reset_num_timesteps=False)
    yield "CPU per step on Pendulum-v1", ours / steps, (time.process_time() - start) / steps


def main():
    baselines = {
        "Bare Python gRPC echo": round_trip,
        "NumPy least squares + SciPy Riccati": scipy_step,
        "python-control on SLICOT": slicot_solve,
        "Stable-Baselines3 SAC": sac_step,
    }
    print("| Figure | Baseline | Wary, µs | Baseline, µs | Ratio |\n|---|---|---|---|---|")
    with serving("wary-server") as (address, pid), wary.Client(address) as client:
        for name, measure in baselines.items():
            try:
                for figure, ours, theirs in measure(client, pid):
                    time_cell, ratio = (
                        (f"{ours * 1e6:.0f}", f"{ours / theirs:.3g}") if ours else "--"
                    )
                    print(f"| {figure} | {name} | {time_cell} | {theirs * 1e6:.0f} | {ratio} |")
            except ModuleNotFoundError as error:
                print(f"| Not run: {error.name} is not installed | {name} | | | |")


if __name__ == "__main__":
    main()
