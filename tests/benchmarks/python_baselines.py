"""The Python rows of wary-bench's speed suite, which runs this script.

Usage: python_baselines.py MEASUREMENT [ARGUMENT...]

Prints lines of times in microseconds. If a library is missing, prints its name and fails.
"""

import ctypes
import queue
import sys
import time
import timeit

import numpy as np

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


def cpu_seconds(pid):
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def bare_stream(channel):
    """A step as a generated stub makes it, with no deadline and no arrays."""
    from wary._api import MESSAGES, SERVICE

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


def race(contestants, steps):
    """Returns the seconds of each contestant's steps, on a plant of 4 states and 2 actions."""
    runs = [(step, LinearPlant(4, 2), []) for step in contestants]
    for _ in range(steps // TURN):
        for step, plant, seconds in runs:
            for _ in range(TURN):
                start = time.perf_counter()
                action = step(plant.state)
                seconds.append(time.perf_counter() - start)
                plant.apply(action)
                plant.state = plant.state.clip(-100, 100)  # An echo controls nothing.
    return [seconds[TURN:] for _, _, seconds in runs]


def echo(server, _pid, echo_server):
    import grpc

    import wary

    signals = [wary.Signal(scale=0.1, weight=1)] * 4, [wary.Signal(scale=0.1, weight=0.1)] * 2
    with wary.Client(server) as client, grpc.insecure_channel(echo_server) as channel:
        loop = client.attach(client.create_session(wary.Config(*signals)).session_id, deadline=60)

        def ours(state):
            command = loop.step(state)
            assert not command.error, command.error
            return command.action

        return race([ours, bare_stream(channel)], 10_000)


def scipy():
    return race([least_squares_and_riccati(4, 2)], 2000)


def slicot(*files):
    """The files hold A, B, Q, R and Wary's gain, which SLICOT's must match."""
    import control
    import slycot

    a, b, q, r, gain = (np.asfortranarray(np.loadtxt(file, ndmin=2)) for file in files)
    np.testing.assert_allclose(-control.dlqr(a, b, q, r, method="slycot")[0], gain, atol=1e-8)
    solvers = [
        lambda: control.dlqr(a, b, q, r, method="slycot"),
        lambda: slycot.sb02od(*b.shape, a, b, q, r, "D"),
    ]
    return [timeit.repeat(solve, repeat=500, number=1) for solve in solvers]


def osqp(*files):
    """The files hold the fields of a KnownRun."""
    import osqp_baseline

    run = osqp_baseline.KnownRun(*(np.loadtxt(file, ndmin=2) for file in files))
    return osqp_baseline.measure(run)


def sac(server, pid, _echo_server):
    import gymnasium
    import stable_baselines3
    import torch

    import wary.gym

    env = gymnasium.make("Pendulum-v1")
    states = [wary.Signal(weight=1), wary.Signal(weight=0.1)]
    plant = wary.gym.Plant(env, angles=[(0, 1)], states=states, actions=[wary.Signal(weight=0.001)])
    steps, start = 2000, cpu_seconds(int(pid))
    with wary.Client(server) as client:
        plant.learn(client, client.create_session(plant.config).session_id, steps, seed=1)
    ours = (cpu_seconds(int(pid)) - start) / steps

    torch.set_num_threads(1)
    agent = stable_baselines3.SAC("MlpPolicy", env, seed=1, device="cpu")
    agent.learn(agent.learning_starts + 10)
    steps, start = 500, time.process_time()
    agent.learn(steps, reset_num_timesteps=False)
    return [[ours], [(time.process_time() - start) / steps]]


def main(name, *arguments):
    measure = {"echo": echo, "scipy": scipy, "slicot": slicot, "osqp": osqp, "sac": sac}[name]
    try:
        lines = measure(*arguments)
    except ModuleNotFoundError as error:
        print(f"{error.name} is not installed")
        return 1
    for seconds in lines:
        print(*(1e6 * value for value in seconds))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
