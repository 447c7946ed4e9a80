"""An offset for the plant to add to its own controller's command, for a watch to learn from."""

import random

from wary.bridge.plan import DitherPlan
from wary.control_loop import approach
from wary.records import Signal

# A session wants 10 to 150 steps in the plant's lag, and spells that are about as long.
_SPELL_PERIODS = 20


class Dither:
    """One size up or down, in turn, for spells of random length."""

    def __init__(self, plan: DitherPlan, period: float, seed: str) -> None:
        self.tag = plan.tag
        self._size = plan.size
        self._spell = plan.spell_seconds / period if plan.spell_seconds else _SPELL_PERIODS
        self._random = random.Random(seed)
        self._sign = self._random.choice((-1, 1))
        self._left = 0.0
        self._offset = 0.0

    def next(self, action: Signal, applied: float | None) -> float:
        """Keeps to the action's rate and limits, as far as the other controller's moves allow."""
        if applied is None:
            return self._offset
        if self._left <= 0:
            self._sign = -self._sign
            self._left = self._spell * self._random.uniform(0.1, 1.9)
        self._left -= 1
        size = self._size or action.scale or 0
        own = applied - self._offset
        offset = approach(action, applied, own + self._sign * size) - own
        self._offset = min(max(offset, -size), size)
        return self._offset

    def rest(self) -> float:
        self._offset = 0.0
        return self._offset
