"""--check: reads every tag once, changes nothing in plant or server, and says what it finds."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from grpc import StatusCode

from wary.bridge.csv_log import CsvLog
from wary.bridge.plan import LoopPlan
from wary.bridge.settings import SetupError
from wary.bridge.tags import PlantError, SilenceError, Tag
from wary.bridge.wiring import Wiring
from wary.errors import Error
from wary.records import Config


class Finding(NamedTuple):
    verdict: str  # ok, note or WRONG
    text: str


def check(plans: Sequence[LoopPlan]) -> bool:
    """Prints a line for each finding, and returns whether all is well. The links have started."""
    start, wrong = time.monotonic(), 0
    for plan in plans:
        for verdict, text in _examine(plan, start):
            print(f"{verdict:5}  {plan.session_id}: {text}", flush=True)
            wrong += verdict == "WRONG"
    print(f"{wrong} wrong" if wrong else "Nothing is wrong.")
    return not wrong


def _examine(plan: LoopPlan, start: float) -> Iterator[Finding]:
    wiring = config = None
    try:
        config, about = _config(plan)
        yield Finding("ok", about)
        wiring = Wiring(plan, config)
        yield from (Finding("note", warning) for warning in wiring.warnings(config))
        if plan.log:
            CsvLog(plan.log, plan.fields["log"], config)
    except (Error, SetupError) as error:
        yield Finding("WRONG", str(error))
    if plan.link.down:
        yield Finding("WRONG", f"{plan.link.name} is out of reach: {plan.link.down}")
        return

    signals = plan.signals.values()
    inputs = [t for s in signals for t in (s.applied or s.tag, s.setpoint) if t]
    inputs += [plan.auto] if plan.auto else []
    needed = wiring.needed(watching=config.mode == "watch") if wiring and config else inputs
    values = _read(plan, inputs, needed, start + 2 * plan.period + 1)
    unwritable = {}
    if wiring and config:
        values.update(wiring.sample(values, config).faults)
        unwritable = wiring.unwritable(config)
    for tag, value in values.items():
        if isinstance(value, PlantError):
            optional = tag not in needed and (plan.link.PUSHES and isinstance(value, SilenceError))
            yield Finding("note" if optional else "WRONG", f"{tag} {value}")
        else:
            switch = f", which is {'auto' if value == plan.auto_value else 'manual'}"
            yield Finding("ok", f"{tag} is {value:.7g}" + switch * (tag is plan.auto))
    others = [tag for tag in (wiring.outputs if wiring else ()) if tag not in values]
    if not plan.link.PUSHES:
        unread = {t: v for t, v in plan.link.read(others).items() if isinstance(v, PlantError)}
        unwritable = unread | unwritable
    yield from (Finding("WRONG", f"{tag} {error}") for tag, error in unwritable.items())
    yield from (Finding("ok", f"{t} is to be written") for t in others if t not in unwritable)


def _config(plan: LoopPlan) -> tuple[Config, str]:
    try:
        config = plan.client.get_session(plan.session_id).config
    except Error as error:
        if error.code is not StatusCode.NOT_FOUND or plan.config is None:
            raise
        return (
            plan.config,
            f"the session is to be created, in {plan.config.mode} mode, if the server accepts it",
        )
    return config, f"the session is in {config.mode} mode"


def _read(
    plan: LoopPlan, inputs: Sequence[Tag[Any]], needed: Sequence[Tag[Any]], end: float
) -> dict[Tag[Any], float | PlantError]:
    """Where values arrive by themselves, waits until `end` for those that are needed."""
    values = plan.link.read(inputs)
    while plan.link.PUSHES and time.monotonic() < end:
        unread = [tag for tag in inputs if isinstance(values[tag], PlantError)]
        if not set(unread) & set(needed):
            break
        time.sleep(min(plan.period, 0.05))
        values |= plan.link.read(unread)
    return values
