"""Connects a Gymnasium environment to a session.

Wary never sees the reward: it minimises the cost that the signals describe.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from wary.client import Client
from wary.control_loop import ControlLoop
from wary.records import Array, Config, Signal

# Environments write "no bound" as infinity, or as the largest float32.
_UNBOUNDED = float(np.finfo(np.float32).max)
_ANGLE = Signal(min=-math.pi, max=math.pi, periodic=True)
# A simulation waits for its controller, so a step can take as long as a server's restart.
_DEADLINE = 60
# The action at a state, and whether that state starts an episode.
_Act = Callable[[Array, bool], Array]


class Plant:
    """An environment whose observation and action spaces are both a Box."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        *,
        states: Sequence[Signal] | None = None,
        actions: Sequence[Signal] | None = None,
        angles: Sequence[tuple[int, int]] = (),
    ) -> None:
        """Takes the signals' ranges from the spaces.

        Args:
            env: The environment.
            states: Names, weights, targets and so on, one signal per state. A bound that is left
                unset comes from the space. None: only the space.
            actions: The same for the actions.
            angles: The indices in the observation of each (cos, sin) pair. A pair becomes one
                periodic state in [-pi, pi), in the place of its cosine.
        """
        self.env = env
        self._action_space = _box("action", env.action_space)
        observed = _signals(_box("observation", env.observation_space))
        paired = [index for pair in angles for index in pair]
        if len(set(paired) & set(range(len(observed)))) != 2 * len(angles):
            raise ValueError(
                f"angles is {angles}, but it must hold pairs of distinct indices "
                f"from 0 to {len(observed) - 1}"
            )
        self._cosines, self._sines = paired[::2], paired[1::2]
        self._kept = [i for i in range(len(observed)) if i not in self._sines]
        from_space = [_ANGLE if i in self._cosines else observed[i] for i in self._kept]
        # Give this to Client.create_session(), after dataclasses.replace() for any other field.
        self.config = Config(
            _merge("states", states, from_space),
            _merge("actions", actions, _signals(self._action_space)),
        )

    def state(self, observation: ArrayLike) -> Array:
        """The session's state for one of the environment's observations."""
        values = np.array(observation, dtype=float).ravel()
        values[self._cosines] = np.arctan2(values[self._sines], values[self._cosines])
        return values[self._kept]

    def learn(
        self, client: Client, session_id: str, steps: int, *, seed: int | None = None
    ) -> list[float]:
        """Lets the session drive for that many steps, over as many episodes as they fill.

        Returns the return of each episode that ended. The seed is for the first reset. Raises
        Error if a step is refused, or the server stays away for a minute.
        """
        returns = []
        with client.attach(session_id, deadline=_DEADLINE) as loop:
            act = _stepping(loop)
            while steps > 0:
                total = 0.0
                for step in self._episode(act, seed):
                    total += step.reward
                    steps -= 1
                    if steps == 0:
                        break
                # The last state teaches too, though its action goes nowhere. Running out of time
                # says nothing about a state, so only termination is terminal.
                if error := loop.step(step.state, terminal=step.terminated).error:
                    raise error
                if step.terminated or step.truncated:
                    returns.append(total)
                seed = None
        return returns

    def play(self, client: Client, session_id: str, seeds: Iterable[int]) -> list[float]:
        """Returns one episode's return for each reset seed, with no probing and no learning.

        The environment must end its episodes, as gymnasium.wrappers.TimeLimit does. The session
        stays as it is: each episode is played by a fresh frozen clone, which is stepped, so that
        its memory and its plan follow the episode.
        """
        returns = []
        for seed in seeds:
            with _frozen_clone(client, session_id) as act:
                returns.append(sum(step.reward for step in self._episode(act, seed)))
        return returns

    def _episode(self, act: _Act, seed: int | None) -> Iterator["_Step"]:
        space = self._action_space
        state = self.state(self.env.reset(seed=seed)[0])
        first, over = True, False
        while not over:
            action = act(state, first).astype(space.dtype).reshape(space.shape)
            observation, reward, terminated, truncated, _ = self.env.step(action)
            state = self.state(observation)
            first, over = False, terminated or truncated
            yield _Step(state, float(reward), terminated, truncated)


@dataclasses.dataclass(frozen=True)
class _Step:
    state: Array
    reward: float
    terminated: bool
    truncated: bool


def _stepping(loop: ControlLoop) -> _Act:
    return lambda state, first: loop.step(state, episode_start=first).reply.action


@contextmanager
def _frozen_clone(client: Client, session_id: str) -> Iterator[_Act]:
    clone = client.clone_session(session_id).session_id
    try:
        client.update_session(clone, mode="frozen")
        with client.attach(clone, deadline=_DEADLINE) as loop:
            yield _stepping(loop)
    finally:
        client.delete_session(clone)


def _box(role: str, space: gymnasium.Space[Any]) -> gymnasium.spaces.Box:
    if isinstance(space, gymnasium.spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return space
    hint = "; see gymnasium.wrappers.FlattenObservation" if role == "observation" else ""
    raise TypeError(f"the {role} space is {space}, but it must be a Box of floats{hint}")


def _signals(space: gymnasium.spaces.Box) -> list[Signal]:
    def bound(value: float) -> float | None:
        return value if abs(value) < _UNBOUNDED else None

    bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [Signal(min=bound(low), max=bound(high)) for low, high in bounds]


def _merge(role: str, given: Sequence[Signal] | None, from_space: list[Signal]) -> list[Signal]:
    if given is None:
        return from_space
    if len(given) != len(from_space):
        raise ValueError(
            f"{role} has {len(given)} signals, but the environment has {len(from_space)}"
        )
    return [
        dataclasses.replace(
            signal,
            min=default.min if signal.min is None else signal.min,
            max=default.max if signal.max is None else signal.max,
            periodic=signal.periodic or default.periodic,
        )
        for signal, default in zip(given, from_space, strict=True)
    ]
