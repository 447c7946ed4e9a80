"""A loop's log, as `wary train` reads it: each reading, and the command given in answer to it."""

import contextlib
import csv
import io
import os
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from wary.bridge.settings import Value
from wary.bridge.wiring import signals_of
from wary.records import Config


class CsvLog:
    """Adds to the file. Raises SetupError if it cannot be written, or is another loop's."""

    def __init__(self, path: Path, place: Value, config: Config) -> None:
        names = [signal.name for signal in signals_of(config)]
        taken = {name.lower() for name in names}
        own = ["log_" + name if name in taken else name for name in ("time", "episode")]
        # An apostrophe keeps a spreadsheet from taking a name for a formula.
        self._header = _line([*own, *("'" * (name[0] in "=+-@") + name for name in names)])
        self._path = path
        self._episode = _moment(datetime.now(timezone.utc))
        self._waiting: list[object] = []  # The last row, whose command the next period reads back.
        try:
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                if file.readline(len(self._header) + 1) not in (b"", self._header):
                    raise place.error(f"names {path}, which exists and has other columns")
        except OSError as error:
            raise place.error(f"cannot be read: {path}: {error.strerror}") from None
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise place.error(f"cannot be written: {path}: no such folder, or no permission")

    def add(
        self,
        when: datetime | float,
        readings: Sequence[float | None],
        last_command: Sequence[float | None],
    ) -> None:
        """Raises OSError. The file is opened for each row, so it can be moved away at any time."""
        row = self._waiting
        self._waiting = [_moment(when), self._episode, *readings]
        if not row:
            return
        with self._path.open("ab", buffering=0) as file:
            start = file.tell()
            data = self._header * (start == 0) + _line([*row, *last_command])
            if file.write(data) != len(data):
                file.truncate(start)  # Half a row would make the whole log unreadable.
                raise OSError("the disk is full")


def _moment(when: datetime | float) -> str:
    if isinstance(when, datetime):
        return when.isoformat(timespec="microseconds").replace("+00:00", "Z")
    return f"{when:.15g}"


def _line(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()
