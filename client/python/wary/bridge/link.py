"""What every protocol provides: a connection to a plant, which mends itself, and its tags."""

import contextlib
import logging
import math
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import ClassVar, Generic
from urllib.parse import urlsplit

from wary.bridge import tags
from wary.bridge.notices import Notices
from wary.bridge.settings import Fields, Value
from wary.bridge.tags import NumberFormat, PlantError, Point, Tag

CONNECT_SECONDS = 2.0
_RETRY_SECONDS = 0.25


class Link(ABC, Generic[Point]):
    """Shared by all the loops of one source. Thread-safe once it is started."""

    SOURCE_KEYS: ClassVar[tuple[str, ...]] = ()
    TAG_KEYS: ClassVar[tuple[str, ...]] = ()
    # Those of TAG_KEYS that a signal passes on to its setpoint, read-back and dither.
    FORMAT_KEYS: ClassVar[tuple[str, ...]] = ()
    # Whether values arrive by themselves, and so cannot be asked for.
    PUSHES: ClassVar[bool] = False

    def __init__(self, source: Fields) -> None:
        self.name = source["address"].text()
        self.source = source
        self.exclusive = False  # Whether a second connection would be refused, or displace this.
        self.down: PlantError | None = PlantError("not connected yet")
        self._notices = Notices(self.name)
        self._tried = threading.Event()
        self._changed = threading.Event()
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep_connected, daemon=True)
        self._claims: dict[Hashable, Tag[Point]] = {}

    def tag(self, fields: Fields, period: float, *, listen: bool) -> Tag[Point]:
        """Makes a tag before the link starts. Without `listen`, it is only to be written."""
        point, cells = self._locate(fields)
        tag = Tag(
            fields.whole,
            fields["address"].text(),
            point,
            frozenset(cells),
            *tags.read_scaling(fields),
            valid=fields["valid"].pair() if "valid" in fields else None,
            max_age=fields["max_age_seconds"].positive() if "max_age_seconds" in fields else None,
            period=period,
        )
        if listen:
            self._listen(tag)
        return tag

    def claim(self, tag: Tag[Point]) -> None:
        """Raises SetupError if another tag is written to the same place."""
        for cell in tag.cells:
            if (owner := self._claims.setdefault(cell, tag)) is not tag:
                raise tag.place.error(f"would be written to the same place as {owner}")

    def start(self) -> None:
        self._keeper.start()

    def await_first_attempt(self) -> None:
        self._tried.wait(5 * CONNECT_SECONDS)

    def close(self) -> None:
        self._closing.set()
        self._changed.set()
        if self._keeper.is_alive():
            self._keeper.join(2 * CONNECT_SECONDS)

    def read(self, wanted: Sequence[Tag[Point]]) -> dict[Tag[Point], float | PlantError]:
        """Each tag's present value in the user's units, or why it has none."""
        try:
            self._require_connection()
            raws = self._read(wanted)
        except PlantError as error:
            raws = [error] * len(wanted)
        return {tag: tag.decode(raw) for tag, raw in zip(wanted, raws, strict=True)}

    def write(
        self, raws: Mapping[Tag[Point], float], expires: float
    ) -> dict[Tag[Point], PlantError]:
        """Returns those that failed. None is sent after that time.monotonic(), or sent again."""
        try:
            self._require_connection()
            return self._write(raws, expires) if raws else {}
        except PlantError as error:
            return dict.fromkeys(raws, error)

    def await_values(self, wanted: Sequence[Tag[Point]], seconds: float) -> bool:
        """Where values arrive by themselves, waits at most so long. Returns whether all have."""
        return True

    def forget(self, unwanted: Iterable[Tag[Point]]) -> None:
        """Where values arrive by themselves, drops those that have."""
        return

    @abstractmethod
    def number_format(self, tag: Tag[Point]) -> NumberFormat:
        """Of a tag that is to be written. Raises PlantError if it cannot be."""

    @abstractmethod
    def _locate(self, fields: Fields) -> tuple[Point, Iterable[Hashable]]:
        """Returns a tag's point and cells."""

    def _listen(self, tag: Tag[Point]) -> None:
        return

    @abstractmethod
    def _connect(self) -> None:
        """Raises if it cannot."""

    @abstractmethod
    def _disconnect(self) -> None:
        """Follows each _connect(), whatever came of that."""

    @abstractmethod
    def _read(self, wanted: Sequence[Tag[Point]]) -> Sequence[float | PlantError]: ...

    @abstractmethod
    def _write(
        self, raws: Mapping[Tag[Point], float], expires: float
    ) -> dict[Tag[Point], PlantError]: ...

    def _lose(self, cause: str) -> PlantError:
        """Has the connection replaced."""
        error = PlantError(cause)
        self.down = self.down or error
        self._changed.set()
        return error

    def _require_connection(self) -> None:
        if down := self.down:
            raise PlantError(f"is out of reach: {down}")

    def _keep_connected(self) -> None:
        while True:
            self._changed.clear()
            if self._closing.is_set():
                return
            start = time.monotonic()
            try:
                self._connect()
            except Exception as error:  # Each library has its own, and none may end the retries.
                self.down = PlantError(describe(error))
                self._tried.set()
            else:
                self.down = None
                self._tried.set()
                self._notices.say("link", "connected", logging.INFO)
                self._changed.wait()
                self.down = self.down or PlantError("the connection was closed")
            if not self._closing.is_set():
                self._notices.say("link", f"not connected: {self.down}")
            with contextlib.suppress(Exception):  # Whatever state a failure has left it in.
                self._disconnect()
            self._closing.wait(start + _RETRY_SECONDS - time.monotonic())


class Simulation(Link[Point]):
    """A plant whose time waits for its loops."""

    def __init__(self, source: Fields) -> None:
        super().__init__(source)
        self.exclusive = True
        self.start_time = 0.0
        self.stop_time = math.inf

    @abstractmethod
    def advance(self, now: float, seconds: float) -> bool:
        """Returns False once the simulation has ended itself. Raises PlantError if it fails."""


def describe(error: BaseException) -> str:
    return str(error) or ("no answer in time" if "Timeout" in repr(error) else repr(error))


def require_in_time(expires: float) -> None:
    if time.monotonic() > expires:
        raise PlantError("was not written, because its period had passed")


def host_and_port(address: Value, default_port: int, *, with_path: bool = False) -> tuple[str, int]:
    try:
        url = urlsplit(address.text())
        host, port = url.hostname, url.port
    except ValueError:
        host = None
    if not host or port == 0 or (not with_path and (url.path.strip("/") or url.query)):
        raise address.error(
            f"is {address.text()!r}, but must be SCHEME://HOST or SCHEME://HOST:PORT"
        )
    return host, port or default_port


def bound_delivery(connection: socket.socket) -> None:
    """Sends at once and, on Linux, gives up on what the other end does not acknowledge.

    TCP would go on trying for many minutes, and deliver an old action once a cable is mended.
    """
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000)
