"""One seed's scenario on a plant, which each controller meets with the same noise and cost."""

import dataclasses
from collections.abc import Callable, Sequence

import casadi
import numpy as np
from nmpc_plants import Plant

from wary import Signal
from wary.records import Array

# The action at a step, from its reading and whether that starts an episode. NaN gives up.
Controller = Callable[[int, Array, bool], Array]


def weights(signals: Sequence[Signal]) -> Array:
    return np.array([s.scale**-2 if s.weight is None else s.weight for s in signals])


def bounds(signals: Sequence[Signal]) -> Array:
    """A row of minima and a row of maxima."""
    return np.array([(s.min, s.max) for s in signals], dtype=float).T


@dataclasses.dataclass
class Outcome:
    cost: float = 0  # Per scored step. Infinite if the plant crashed or ran away in one.
    crashes: int = 0


class Task:
    def __init__(self, plant: Plant, seed: int) -> None:
        self.plant = plant
        self.steps = plant.learning_steps + plant.scored_steps
        states, actions = plant.config.states, plant.config.actions
        self.state_weights, self.action_weights = weights(states), weights(actions)
        self._periodic = np.array([s.periodic for s in states])

        x, u = casadi.SX.sym("x", len(states)), casadi.SX.sym("u", len(actions))
        after = plant.step(x, u)
        slopes = [casadi.jacobian(after, x), casadi.jacobian(after, u)]
        self.slopes = casadi.Function("slopes", [x, u], slopes)

        for_setpoints, for_noise, for_starts = np.random.default_rng(seed).spawn(3)
        self._setpoints = plant.setpoints(for_setpoints, self.steps + plant.horizon)
        shape = self._setpoints.shape
        self._noise = for_noise.normal(size=shape) * plant.noise
        self._starts = self._setpoints + for_starts.uniform(-1, 1, shape) * plant.start_spread

    def setpoints(self, step: int) -> Array:
        """What is known at this step. Row 0 is its own setpoint, and the last row holds."""
        return self._setpoints[step : step + 1 + self.plant.horizon * self.plant.previewed]

    def wrapped(self, states: Array) -> Array:
        return np.where(self._periodic, (states + np.pi) % (2 * np.pi) - np.pi, states)

    def free_action(self, step: int) -> Array:
        """The actions' targets, or without them the action that holds the setpoint."""
        targets = [signal.target for signal in self.plant.config.actions]
        if None not in targets:
            return np.array(targets, dtype=float)
        setpoint, action = self._setpoints[step], np.zeros(len(targets))
        for _ in range(3):  # Gauss-Newton, on a step that is nearly affine in the action.
            drift = self.plant.step(setpoint, action).full().ravel() - setpoint
            action -= np.linalg.lstsq(self.slopes(setpoint, action)[1].full(), drift)[0]
        return action

    def play(self, controller: Controller, first_step: int = 0) -> Outcome:
        plant, outcome = self.plant, Outcome()
        low, high = bounds(plant.config.states)
        move = plant.fine_step or plant.step
        starting = True
        for step in range(first_step, self.steps):
            if plant.episode_steps and step % plant.episode_steps == 0:
                starting = True
            if starting:
                state = self._starts[step]
            action = controller(step, self.wrapped(state + self._noise[step]), starting)
            scored = step >= plant.learning_steps
            if scored:
                outcome.cost += self._cost(step, state, action) / plant.scored_steps
            state = self.wrapped(move(state, action).full().ravel())
            if not np.all(abs(state) < 1e6):
                return Outcome(np.inf, outcome.crashes)
            starting = plant.crashes and bool(np.any((state < low) | (state > high)))
            outcome.crashes += starting
            if starting and scored:  # Or being put back on the path would pay.
                outcome.cost = np.inf
        return outcome

    def _cost(self, step: int, state: Array, action: Array) -> float:
        error, effort = self.wrapped(state - self._setpoints[step]), action - self.free_action(step)
        return float(self.state_weights @ error**2 + self.action_weights @ effort**2)
