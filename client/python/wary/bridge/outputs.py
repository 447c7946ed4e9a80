"""All that a loop writes: its actions, and the tags that say how it is."""

import enum
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wary._api import MESSAGES
from wary.bridge.notices import Notices
from wary.bridge.plan import LoopPlan
from wary.bridge.tags import PlantError, Tag
from wary.records import Condition, Signal

_HEARTBEATS = 1 << 15  # So that it fits an int16.
_CONDITIONS = MESSAGES["wary.v1.StepResponse"].DESCRIPTOR.fields_by_name["status"].enum_type


class Status(enum.IntEnum):
    """As written to the status tag."""

    STOPPED = 0
    CONTROLLING = 1
    WATCHING = 2
    MANUAL = 3
    NO_READING = 4
    NO_ANSWER = 5
    NOT_WRITTEN = 6


class Outputs:
    """Logs what fails."""

    def __init__(self, plan: LoopPlan, notices: Notices) -> None:
        self._plan = plan
        self._notices = notices
        self._dithers = [signal.dither.tag for signal in plan.signals.values() if signal.dither]
        self._beats = 0

    def command(self, actions: Sequence[tuple[Signal, float]], expires: float) -> bool:
        """Returns whether all were written. None is tried unless each fits its tag."""
        raws = {}
        for signal, value in actions:
            tag = self._plan.signals[signal.name].tag
            if (raw := self._encode(tag, value, signal.min, signal.max)) is None:
                return False
            raws[tag] = raw
        return self._write(raws, expires)

    def report(
        self,
        status: Status,
        condition: Condition | None = None,
        dither: Mapping[Tag[Any], float] | None = None,
    ) -> None:
        """The heartbeat beats only while controlling. Any dither that is not given is 0."""
        plan = self._plan
        values: dict[Tag[Any], float] = {}
        if plan.heartbeat and status is Status.CONTROLLING:
            self._beats += 1
            values[plan.heartbeat] = self._beats % self._most_beats(plan.heartbeat)
        values |= dict.fromkeys(self._dithers, 0.0) | dict(dither or {})
        if plan.condition:
            name = f"CONDITION_{condition or 'unspecified'}".upper()
            values[plan.condition] = _CONDITIONS.values_by_name[name].number
        if plan.status:
            values[plan.status] = status.value
        raws = {tag: raw for tag in values if (raw := self._encode(tag, values[tag])) is not None}
        self._write(raws, time.monotonic() + plan.period)
        level = logging.INFO if status <= Status.MANUAL else logging.WARNING
        self._notices.say("status", status.name.lower().replace("_", " "), level)

    def _most_beats(self, tag: Tag[Any]) -> int:
        try:
            form = self._plan.link.number_format(tag)
        except PlantError:
            return _HEARTBEATS  # The write will say why.
        if form.kind == "b":
            return 2
        return int(np.iinfo(form).max) + 1 if form.itemsize == 1 else _HEARTBEATS

    def _encode(self, tag: Tag[Any], value: float, *limits: float | None) -> float | None:
        try:
            return tag.encode(value, self._plan.link.number_format(tag), *limits)
        except PlantError as error:
            self._complain(tag, error)
            return None

    def _write(self, raws: Mapping[Tag[Any], float], expires: float) -> bool:
        failures = self._plan.link.write(raws, expires)
        for tag in raws:
            if tag in failures:
                self._complain(tag, failures[tag])
            else:
                self._notices.clear((self, tag))
        return not failures

    def _complain(self, tag: Tag[Any], error: PlantError) -> None:
        if not self._plan.link.down:  # The link tells of its own outages.
            self._notices.say((self, tag), f"{tag} {error}")
