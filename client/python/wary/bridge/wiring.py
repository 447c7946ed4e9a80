"""A session's signals bound to the file's tags, and one period's look at them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wary.bridge.plan import LoopPlan, SignalPlan
from wary.bridge.tags import PlantError, Tag
from wary.control_loop import approach, believable
from wary.records import Config, Signal

Values = Mapping[Tag[Any], float | PlantError]

# As in core/problem/config.cc.
_LARGEST_TARGET = 1e30
_MOST_SCALES = 1e12


@dataclass(frozen=True)
class Sample:
    """None stands for no value to believe."""

    readings: list[float | None]
    disturbances: list[float | None]
    setpoints: list[float | None]
    applied: list[float | None]
    auto: bool | None
    faults: dict[Tag[Any], PlantError]


class Wiring:
    """Its lists are in the session's order. Raises SetupError if the file does not fit."""

    def __init__(self, plan: LoopPlan, config: Config) -> None:
        self._plan = plan
        names = [signal.name for signal in signals_of(config)]
        listed = f"its signals are {', '.join(names)}"
        for name, given in plan.signals.items():
            if name not in names:
                raise given.fields.whole.error(f"is no signal of the session; {listed}")
        if lacking := [name for name in names if name not in plan.signals]:
            raise plan.fields["signals"].error(f"lacks the session's {', '.join(lacking)}")
        self.states = [plan.signals[state.name] for state in config.states]
        self.actions = [plan.signals[action.name] for action in config.actions]
        self.state_tags = [state.tag for state in self.states]
        disturbances = [plan.signals[disturbance.name] for disturbance in config.disturbances]
        self.disturbance_tags = [disturbance.tag for disturbance in disturbances]
        self.reading_tags = [*self.state_tags, *self.disturbance_tags]
        self.read_backs = [action.applied or action.tag for action in self.actions]
        commands = [tag for tag in (*(s.setpoint for s in self.states), plan.auto) if tag]
        self.inputs = [*self.reading_tags, *commands, *self.read_backs]
        dithers = [action.dither.tag for action in self.actions if action.dither]
        signs = [tag for tag in (plan.heartbeat, plan.status, plan.condition) if tag]
        self.outputs = [*(action.tag for action in self.actions), *dithers, *signs]

        for measured in (*self.states, *disturbances):
            _forbid(measured, ("applied", "dither", "safe"), "an action")
            measured.tag.is_reading = True
        for other in (*disturbances, *self.actions):
            _forbid(other, ("setpoint",), "a state")
        for action, signal in zip(self.actions, config.actions, strict=True):
            if action.safe is not None and approach(signal, None, action.safe) != action.safe:
                raise action.fields["safe"].error("must lie within the action's limits")
            action.tag.is_action = True
            plan.link.claim(action.tag)
        for written in self.outputs:
            for read in (
                *self.reading_tags,
                *commands,
                *(() if written.is_action else self.read_backs),
            ):
                if written.cells & read.cells:
                    raise written.place.error(f"would be written over {read}")

    def needed(self, *, watching: bool) -> list[Tag[Any]]:
        """The inputs that must not fall silent. A setpoint may, and the echo of an action."""
        read_backs = self.read_backs if watching else [action.applied for action in self.actions]
        return [tag for tag in (*self.reading_tags, self._plan.auto, *read_backs) if tag]

    def sample(self, values: Values, config: Config) -> Sample:
        faults = {tag: value for tag, value in values.items() if isinstance(value, PlantError)}
        good = {tag: value for tag, value in values.items() if not isinstance(value, PlantError)}
        for state, signal in zip(self.states, config.states, strict=True):
            if state.setpoint in good and not is_target(good[state.setpoint], signal):
                del good[state.setpoint]
                faults[state.setpoint] = PlantError("is outside the state's range")
        for tag, signal in zip(self.read_backs, config.actions, strict=True):
            if tag in good and not believable(good[tag], signal):
                del good[tag]
                faults[tag] = PlantError("is far beyond the action's limits")
        return Sample(
            [good.get(tag) for tag in self.state_tags],
            [good.get(tag) for tag in self.disturbance_tags],
            [good.get(state.setpoint) if state.setpoint else None for state in self.states],
            [good.get(tag) for tag in self.read_backs],
            self.is_auto(values),
            faults,
        )

    def is_auto(self, values: Values) -> bool | None:
        if self._plan.auto is None:
            return True
        position = values[self._plan.auto]
        return None if isinstance(position, PlantError) else position == self._plan.auto_value

    def unwritable(self, config: Config) -> dict[Tag[Any], PlantError]:
        """The outputs that cannot be written, or cannot hold all that they may have to."""
        extremes: dict[Tag[Any], Sequence[float | None]] = {}
        for action, signal in zip(self.actions, config.actions, strict=True):
            extremes[action.tag] = signal.min, signal.max, action.safe
            if action.dither:
                size = action.dither.size or signal.scale or 0
                extremes[action.dither.tag] = -size, size
        faults = {}
        for tag in self.outputs:
            try:
                form = self._plan.link.number_format(tag)
                if form.kind == "b" and tag is not self._plan.heartbeat:
                    raise PlantError("is a single bit, but must hold a number")
                for value in extremes.get(tag, ()):
                    if value is not None:
                        tag.encode(value, form)
            except PlantError as error:
                faults[tag] = error
        return faults

    def warnings(self, config: Config) -> list[str]:
        plan, warnings = self._plan, []
        if config.period_seconds not in (None, plan.period):
            warnings.append(
                f"the session's period_seconds is {config.period_seconds:g}, but the file's is "
                f"{plan.period:g}: what is learned at one period does not hold at another"
            )
        if plan.config and (changed := _differences(plan.config, config)):
            warnings.append(
                f"the session exists, so it keeps its own {', '.join(changed)}, not the file's"
            )
        for state, signal in zip(self.states, config.states, strict=True):
            if state.setpoint and (signal.band_min, signal.band_max) != (None, None):
                warnings.append(f"{state.setpoint} has no effect while the state has a band")
        return warnings


def signals_of(config: Config) -> list[Signal]:
    """What is read, and then what is written."""
    return [*config.states, *config.disturbances, *config.actions]


def _differences(given: Config, actual: Config) -> list[str]:
    """Where the signals and the risk in a file's config are not as the session has them."""
    signals = {signal.name: signal for signal in signals_of(actual)}
    return ["risk"] * (given.risk not in (None, actual.risk)) + [
        f"{signal.name}.{key}"
        for signal in signals_of(given)
        for key, value in dataclasses.asdict(signal).items()
        if value is not None and value != getattr(signals.get(signal.name), key, None)
    ]


def _forbid(signal: SignalPlan, keys: Sequence[str], owner: str) -> None:
    for key in keys:
        if key in signal.fields:
            raise signal.fields[key].error(f"is only for {owner}")


def is_target(value: float, state: Signal) -> bool:
    """The server would refuse the whole step for one that is not."""
    in_range = state.periodic or approach(state, None, value) == value
    return in_range and abs(value) <= min(_LARGEST_TARGET, _MOST_SCALES * (state.scale or 1))
