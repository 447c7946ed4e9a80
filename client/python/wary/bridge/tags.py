"""A tag: one value in the plant, and how its raw numbers become the user's units."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from wary.bridge.settings import Fields, Value

Point = TypeVar("Point")
NumberFormat = np.dtype[Any]

SCALING_KEYS = ("raw", "scaled", "factor", "offset")
KEYS = (*SCALING_KEYS, "valid")
_ROUNDING = 1e-12  # Of the arithmetic of scaling, relative to the value.


class PlantError(Exception):
    """Why a tag has no value, or was not written."""


class SilenceError(PlantError):
    """The plant has sent nothing lately."""


@dataclass(eq=False)
class Tag(Generic[Point]):
    """value = factor * raw + offset."""

    place: Value  # In the file.
    address: str
    point: Point  # The address as its protocol understands it.
    cells: frozenset[Hashable]  # Two tags overlap if these do.
    factor: float
    offset: float
    valid: tuple[float, float] | None
    max_age: float | None  # In seconds.
    period: float  # Of its loop.
    # These two are known once the session is.
    is_reading: bool = False  # Of a state or a disturbance.
    is_action: bool = False

    def __str__(self) -> str:
        return f"{self.place.name} ({self.address})"

    def scale(self, raw: float) -> float:
        return self.factor * raw + self.offset

    def decode(self, raw: float | PlantError) -> float | PlantError:
        if isinstance(raw, PlantError):
            return raw
        value = self.scale(raw)
        if not math.isfinite(value):
            return PlantError("is not a finite number")
        if self.valid and not min(self.valid) <= value <= max(self.valid):
            return PlantError("is outside its valid range")
        return value

    def encode(
        self, value: float, form: NumberFormat, low: float | None = None, high: float | None = None
    ) -> float:
        """The nearest raw number in that format whose value is within the limits."""
        exact = (value - self.offset) / self.factor
        slack = _ROUNDING * (abs(value) + abs(self.offset))
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        for raw in _neighbours(exact, form):
            if low - slack <= self.scale(raw) <= high + slack:
                return raw
        raise PlantError(f"cannot hold {value:g}, which is {exact:g} as a raw {form.name}")


def read_scaling(fields: Fields) -> tuple[float, float]:
    """Returns the factor and the offset."""
    if fields.together("raw", "scaled"):
        if "factor" in fields or "offset" in fields:
            raise fields.whole.error("must have raw and scaled, or factor and offset, not both")
        (raw_low, raw_high), (low, high) = fields["raw"].pair(), fields["scaled"].pair()
        factor = (high - low) / (raw_high - raw_low)
        offset = low - factor * raw_low
    else:
        factor = fields["factor"].number() if "factor" in fields else 1.0
        offset = fields["offset"].number() if "offset" in fields else 0.0
    if factor == 0 or not math.isfinite(factor + offset):
        raise fields.whole.error(f"has a factor of {factor:g}, which cannot be undone")
    return factor, offset


def _neighbours(exact: float, form: NumberFormat) -> list[float]:
    """The numbers of that format that are next to this one, nearest first."""
    if form.kind == "f":
        if not abs(exact) < float(np.finfo(form).max):
            return []
        if form.itemsize == 8:
            return [exact]
        nearest = form.type(exact)
        other = np.nextafter(nearest, form.type(math.copysign(math.inf, exact - float(nearest))))
        return [float(nearest), float(other)]
    least, most = (0, 1) if form.kind == "b" else (np.iinfo(form).min, np.iinfo(form).max)
    if not least - 0.5 <= exact <= most + 0.5:
        return []
    near = sorted({math.floor(exact), math.ceil(exact)}, key=lambda raw: abs(raw - exact))
    return [raw for raw in near if least <= raw <= most]
