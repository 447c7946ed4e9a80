"""Nonlinear model predictive control of a known plant, by CasADi and IPOPT."""

import time

import casadi
import numpy as np
from nmpc_task import Task, bounds
from scipy.linalg import solve_discrete_are

from wary.records import Array

# IPOPT moves a start away from its bounds and resets its barrier, unless it is told not to.
OPTIONS = {
    "warm_start_init_point": "yes",
    "warm_start_bound_push": 1e-6,
    "warm_start_mult_bound_push": 1e-6,
    "mu_init": 1e-4,
    "tol": 1e-4,
    "max_iter": 50,
    "print_level": 0,
    "sb": "yes",
}


class Nmpc:
    """Multiple shooting with exact Hessians, ending in the Riccati cost at the last setpoint.

    Each solve starts from the last one's plan and multipliers, a stage on. A stage's variables are
    its action and the state that follows.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self.seconds: list[float] = []  # The CPU time of each step's solve, and nothing else.
        self.iterations: list[int] = []
        self.unsolved = 0
        plant, horizon = task.plant, task.plant.horizon
        n, m = len(task.state_weights), len(task.action_weights)
        stages = casadi.SX.sym("stages", m + n, horizon)
        wanted = casadi.SX.sym("wanted", m + n, horizon)
        start, terminal = casadi.SX.sym("start", n), casadi.SX.sym("terminal", n, n)

        actions, states, errors = stages[:m, :], stages[m:, :], stages - wanted
        weights = casadi.DM(np.r_[task.action_weights, task.state_weights])
        problem = {
            "x": casadi.vec(stages),
            "p": casadi.veccat(start, wanted, terminal),
            "f": casadi.sum2(weights.T @ errors**2) + casadi.bilin(terminal, errors[m:, -1]),
            "g": casadi.vec(plant.step(casadi.horzcat(start, states[:, :-1]), actions) - states),
        }
        self._solve = casadi.nlpsol(
            "nmpc", "ipopt", problem, {"ipopt": OPTIONS, "print_time": False, "calc_lam_p": False}
        )
        self._limits = bounds(plant.config.actions)
        low, high = np.tile(np.c_[self._limits, np.outer([-1, 1], np.full(n, np.inf))], horizon)
        self._bounds = {"lbx": casadi.DM(low), "ubx": casadi.DM(high), "lbg": 0, "ubg": 0}
        self._guess: dict[str, Array] = {}  # Each has a row for each stage.
        self._expected = np.zeros(n)  # The state that the last plan leads to.

    def __call__(self, step: int, reading: Array, starting: bool) -> Array:
        task, horizon = self._task, self._task.plant.horizon
        free = task.free_action(step)
        m = len(free)
        if starting:
            self._guess = {"x": np.tile(np.r_[free, reading], (horizon, 1))}
            self._expected = reading
        known = task.setpoints(step)
        setpoints = known[np.minimum(np.arange(1, horizon + 1), len(known) - 1)]
        # The plan's angles do not wrap, so the reading and the setpoints move by whole turns.
        planned = self._guess["x"][:, m:]
        start = self._expected + task.wrapped(reading - self._expected)
        wanted = np.c_[np.tile(free, (horizon, 1)), planned - task.wrapped(planned - setpoints)]
        a, b = (slope.full() for slope in task.slopes(setpoints[-1], free))
        q = np.diag(task.state_weights)
        beyond = solve_discrete_are(a, b, q, np.diag(task.action_weights)) - q
        inputs = {f"{name}0": casadi.DM(rows.ravel()) for name, rows in self._guess.items()}
        inputs["p"] = casadi.DM(np.r_[start, wanted.ravel(), beyond.ravel()])

        before = time.thread_time()
        solution = self._solve(**inputs, **self._bounds)
        self.seconds.append(time.thread_time() - before)
        statistics = self._solve.stats()
        self.iterations.append(statistics["iter_count"])
        self.unsolved += not statistics["success"]

        found = {k: solution[k].full().reshape(horizon, -1) for k in ("x", "lam_x", "lam_g")}
        self._guess = {name: np.r_[rows[1:], rows[-1:]] for name, rows in found.items()}
        self._expected = found["x"][0, m:]
        return found["x"][0, :m].clip(*self._limits)
