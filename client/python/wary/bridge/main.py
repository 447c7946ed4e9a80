"""The command: its arguments, its signals, a thread for each loop, and its exit code."""

import argparse
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from grpc import StatusCode

from wary.errors import Error

try:
    from wary.bridge import check, pacing, plan, shares
except ModuleNotFoundError as error:
    if error.name != "yaml":
        raise
    sys.exit("wary-bridge needs PyYAML: install wary with an extra: mqtt, modbus, opcua or fmi")

from wary.bridge.link import Simulation
from wary.bridge.loop import Loop, TakenOverError
from wary.bridge.notices import LOG
from wary.bridge.settings import SetupError
from wary.bridge.tags import PlantError

# As those of the wary command.
_FAILED, _BAD_FILE = 1, 2
_REFUSALS = {StatusCode.INVALID_ARGUMENT: 2, StatusCode.NOT_FOUND: 4, StatusCode.UNAUTHENTICATED: 5}


def main() -> int:
    arguments = _parse_arguments()
    stop = pacing.Stop()
    if not arguments.check:
        _take_signals(stop, in_share=bool(arguments.loops))
    # The libraries would log each retry, and the loops say what matters once.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.CRITICAL + 1)
    LOG.setLevel(logging.ERROR if arguments.check else logging.INFO)
    try:
        plans = plan.load(arguments.file, arguments.loops)
        with _connected(plans):
            if arguments.check:
                return 0 if check.check(plans) else _FAILED
            if arguments.loops:
                return _run(plans, [None] * len(plans), stop)
            loops, division = _prepare(plans), shares.divide(plans)
            if len(division) == 1:
                return _run(plans, loops, stop)
            # Only here can one share's actions be seen to clash with another's.
            if not all(
                loop or pacing.await_loop(p, stop) for p, loop in zip(plans, loops, strict=True)
            ):
                return 0
        return shares.run(arguments.file, division, stop)
    except (SetupError, PlantError, Error) as error:
        print(error, file=sys.stderr)
        return _exit_code(error)
    except KeyboardInterrupt:
        return 130


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="wary-bridge",
        description="Runs Wary's sessions against MQTT, Modbus, OPC UA or an FMU.",
        epilog="Ctrl-C or SIGTERM stops it, and leaves any safe action. A second skips the ramp.",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="the loops, in YAML")
    parser.add_argument(
        "--check", action="store_true", help="read each tag once, write nothing, name what is wrong"
    )
    parser.add_argument(
        "--loops", type=lambda text: set(map(int, text.split(","))), help=argparse.SUPPRESS
    )
    return parser.parse_args()


def _take_signals(stop: pacing.Stop, *, in_share: bool) -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)  # The terminal has closed, and this is not under nohup.
    for number in numbers:
        # A service manager signals every process, and a share must not count that twice.
        signal.signal(number, signal.SIG_IGN if in_share else lambda *_: stop.request())
    if in_share:
        shares.obey(stop)


@contextlib.contextmanager
def _connected(plans: Sequence[plan.LoopPlan]) -> Iterator[None]:
    """Gives each link one attempt, after which it goes on trying by itself."""
    links = list(dict.fromkeys(each.link for each in plans))
    with contextlib.ExitStack() as started:
        for link in links:
            started.callback(link.close)
            link.start()
        for link in links:
            link.await_first_attempt()
        yield


def _run(plans: Sequence[plan.LoopPlan], loops: Sequence[Loop | None], stop: pacing.Stop) -> int:
    def run(members: Sequence[int]) -> int:
        """Runs one loop, or all those of one simulation."""
        first = plans[members[0]]
        try:
            ready = [
                loop for i in members if (loop := loops[i] or pacing.await_loop(plans[i], stop))
            ]
            if len(ready) < len(members):
                return 0
            if isinstance(first.link, Simulation):
                pacing.run_simulation(ready, first.link, stop)
            else:
                pacing.run_on_the_clock(ready[0], stop)
        except Exception as error:
            foreseen = isinstance(error, SetupError | PlantError | TakenOverError | Error)
            LOG.error("%s: ended: %s", first.session_id, error, exc_info=not foreseen)
            return _exit_code(error)
        return 0

    groups: dict[object, list[int]] = {}
    for i, each in enumerate(plans):
        groups.setdefault(each.link if isinstance(each.link, Simulation) else i, []).append(i)
    gc.freeze()  # A full collection would otherwise stop every loop to go through the libraries.
    with ThreadPoolExecutor(len(groups)) as threads:
        runs = [threads.submit(run, members) for members in groups.values()]
        while wait(runs, timeout=0.25).not_done:  # A signal is handled only when this thread wakes.
            pass
    return max(each.result() for each in runs)


def _prepare(plans: Sequence[plan.LoopPlan]) -> list[Loop | None]:
    """Finds whatever mistake can be found before any loop starts. None: its server is away."""
    loops: list[Loop | None] = []
    away = set()
    for each in plans:
        if isinstance(each.link, Simulation) and each.link.down:
            raise each.link.down
        try:
            loop = None if each.client in away else Loop(each)
        except Error as error:
            if error.code in _REFUSALS:
                raise
            away.add(each.client)
            loop = None
        for tag, fault in loop.unwritable().items() if loop else ():
            if not each.link.down:
                raise tag.place.error(f"({tag.address}) {fault}")
        loops.append(loop)
    return loops


def _exit_code(error: Exception) -> int:
    if isinstance(error, Error):
        return _REFUSALS.get(error.code, _FAILED)
    return _BAD_FILE if isinstance(error, SetupError) else _FAILED
