"""Model predictive control of a known plant by OSQP, timed at the states of a session's run."""

import dataclasses
import itertools
import sys

import numpy as np
import osqp
from scipy import linalg, sparse

TOLERANCE = 1e-4
REPEATS = 3  # Each step counts with the least of its times, as Wary's does.
TRIAL_STEPS = 200  # From the middle of the run, on which the fastest variant is chosen.
SETTINGS = {"check_termination": (1, 5, 25), "rho": (1e-5, 1e-3, 0.1, 10), "alpha": (1, 1.6)}


@dataclasses.dataclass
class KnownRun:
    """x' = a x + b u + push. The last four go on beyond the states, for as long as the horizon."""

    a: np.ndarray
    b: np.ndarray
    of_states: np.ndarray  # A row each: the weight, limit_min, limit_max and band_max.
    of_actions: np.ndarray  # A row each: the weight, min, max and the value that costs nothing.
    states: np.ndarray  # A row for each step, as in the rest.
    pushes: np.ndarray
    setpoints: np.ndarray
    prices: np.ndarray
    band_mins: np.ndarray


class Program:
    """One step's problem. Each stage has an action, the distances outside bands, and, unless the
    problem is condensed, the next state. A state without a band ends in the Riccati cost."""

    def __init__(self, run, condensed):
        self.run, self.condensed = run, condensed
        self.horizon = len(run.pushes) - len(run.states)
        n, m = run.b.shape
        weights, low, high, band_max = run.of_states.T
        self.banded = np.isfinite(band_max)
        self.limited = np.isfinite(low) | np.isfinite(high)
        bands, stages = self.banded.sum(), np.eye(self.horizon)

        q, r = np.diag(weights * ~self.banded), np.diag(run.of_actions[:, 0])
        self.state_cost = np.kron(stages, q)
        if q.any():
            self.state_cost[-n:, -n:] = linalg.solve_discrete_are(run.a, run.b, q, r)
        stage = np.eye(m + bands + (0 if condensed else n))
        self.actions = np.kron(stages, stage[:m])
        distances = np.kron(stages, stage[m : m + bands])
        links = np.eye(n * self.horizon) - np.kron(np.eye(self.horizon, k=-1), run.a)
        driven = np.kron(stages, run.b) @ self.actions
        self.unrolled = linalg.solve_triangular(links, np.eye(len(links)), lower=True)
        self.states = self.unrolled @ driven if condensed else np.kron(stages, stage[-n:])

        self.hessian = 2 * (
            self.states.T @ self.state_cost @ self.states
            + self.actions.T @ np.kron(stages, r) @ self.actions
            + distances.T @ np.kron(stages, np.diag(weights[self.banded])) @ distances
        )
        self.blocks = [
            self.actions,
            self.states[np.tile(self.limited, self.horizon)],
            self.states[np.tile(self.banded, self.horizon)] - distances,
        ]
        if not condensed:
            self.blocks.append(links @ self.states - driven)

    def vectors(self, step):
        """OSQP's q, l and u."""
        run, ahead = self.run, slice(step, step + self.horizon)
        after = slice(step + 1, step + 1 + self.horizon)
        drive = run.pushes[ahead].copy()
        drive[0] += run.a @ run.states[step]
        free = (self.unrolled @ drive.ravel()).reshape(drive.shape) * self.condensed
        # The plant with limits has no preview of its setpoint.
        wanted = run.setpoints[step if self.limited.any() else after]
        weights, least, most, rest = run.of_actions.T
        slope = self.states.T @ (2 * self.state_cost @ (free - wanted).ravel())
        slope += self.actions.T @ (run.prices[ahead] - 2 * weights * rest).ravel()

        def side(of_action, limit, band):
            parts = [np.tile(of_action, self.horizon), (limit - free)[:, self.limited]]
            parts += [(band - free)[:, self.banded], drive]
            return np.concatenate([part.ravel() for part in parts[: len(self.blocks)]])

        _, low, high, band_max = run.of_states.T
        return {
            "q": slope,
            "l": side(least, low, run.band_mins[after]),
            "u": side(most, high, band_max),
        }

    def shifted(self, values, sizes):
        """Each block a stage on, with its last stage held."""
        blocks = (b.reshape(self.horizon, -1) for b in np.split(values, np.cumsum(sizes)[:-1]))
        return np.concatenate([np.r_[block[1:], block[-1:]].ravel() for block in blocks])


def solve(program, shift, settings, steps):
    """Yields OSQP's result at each step."""
    solver = osqp.OSQP()
    solver.setup(
        P=sparse.csc_matrix(np.triu(program.hessian)),
        A=sparse.csc_matrix(np.vstack(program.blocks)),
        **program.vectors(steps[0]),
        eps_abs=TOLERANCE,
        eps_rel=TOLERANCE,
        check_dualgap=False,
        verbose=False,
        **settings,
    )
    solver.solve(raise_error=False)
    for step in steps:
        solver.update(**program.vectors(step))
        result = solver.solve(raise_error=False)
        yield result
        if shift and result.info.status == "solved":
            x = program.shifted(result.x, [len(result.x)])
            solver.warm_start(x=x, y=program.shifted(result.y, list(map(len, program.blocks))))


def seconds(variant, steps):
    """By OSQP's own clock, so without Python, the vectors' making or the warm start's shift."""
    runs = (
        [r.info.update_time + r.info.solve_time for r in solve(*variant, steps)]
        for _ in range(REPEATS)
    )
    return np.min(list(runs), axis=0)


def fastest(variants, steps):
    trial = steps[len(steps) // 2 :][:TRIAL_STEPS]
    program, shift, settings = best = min(variants, key=lambda each: seconds(each, trial).mean())
    results = [result.info for result in solve(*best, steps)]
    print(
        f"OSQP {osqp.__version__}: condensed {program.condensed}, shifted {shift}, {settings},",
        f"{np.mean([info.iter for info in results]):.1f} iterations a step,",
        f"{sum(info.status != 'solved' for info in results)} steps unsolved",
        file=sys.stderr,
    )
    return best


def measure(run):
    """Each step's seconds, in the faster formulation and from the better warm start: with OSQP's
    own settings, and then with the fastest of SETTINGS."""
    steps = range(len(run.states))
    programs = [Program(run, condensed) for condensed in (False, True)]
    usual = fastest(itertools.product(programs, (False, True), [{}]), steps)
    grid = (dict(zip(SETTINGS, row, strict=True)) for row in itertools.product(*SETTINGS.values()))
    tuned = fastest(((*usual[:2], settings) for settings in grid), steps)
    return [seconds(usual, steps), seconds(tuned, steps)]
