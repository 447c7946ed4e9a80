"""MQTT 3.1.1, through paho-mqtt 1.6 or 2.

Messages go at most once and are never retained, and each connection is a new client with a clean
session. So neither the library nor the broker keeps an action to deliver later.
"""

import contextlib
import json
import math
import socket
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, cast

import numpy as np
from paho.mqtt import client as paho

from wary.bridge.link import (
    CONNECT_SECONDS,
    Link,
    bound_delivery,
    describe,
    host_and_port,
    require_in_time,
)
from wary.bridge.settings import LOGIN_KEYS, Fields, Value
from wary.bridge.tags import NumberFormat, PlantError, SilenceError, Tag

_KEEPALIVE_SECONDS = 3
_MAX_PAYLOAD_BYTES = 1 << 20
_READING_PERIODS = 1.5  # How long a value is believed, unless its tag has max_age_seconds.
_OTHER_PERIODS = 3
_GOOD = ("good", "ok", "true", "192")
_FIRST_TIME_IN_MILLISECONDS = 1e11  # 1973 in milliseconds, and the year 5138 in seconds.
_TLS_KEYS = ("tls_ca", "tls_cert", "tls_key")
_FIELD_KEYS = ("field", "quality_field", "time_field")

Path = tuple[str, ...]


class Topic(NamedTuple):
    name: str
    field: Path  # Into a JSON payload. Empty: the payload is the number.
    quality: Path
    time: Path


class _Held(NamedTuple):
    raw: float | PlantError
    since: float  # By time.monotonic().


class _NoFieldError(PlantError):
    pass


class _Client(paho.Client):
    on_failure: Callable[["_Client", str], None]

    def loop_forever(self, *arguments: Any, **options: Any) -> Any:
        """On a TLS alert or a time-out, paho 1.6's thread would die without telling anyone."""
        try:
            return super().loop_forever(*arguments, **options)
        except Exception as error:
            self.on_failure(self, f"the connection broke: {describe(error)}")


class MqttLink(Link[Topic]):
    SOURCE_KEYS = (*LOGIN_KEYS, "client_id", *_TLS_KEYS)
    TAG_KEYS = (*_FIELD_KEYS, "max_age_seconds")
    PUSHES = True

    def __init__(self, source: Fields) -> None:
        super().__init__(source)
        secure = self.name.lower().startswith("mqtts:")
        self._host, self._port = host_and_port(source["address"], 8883 if secure else 1883)
        if not secure and any(key in source for key in _TLS_KEYS):
            raise source["address"].error("must start with mqtts:// for TLS")
        self._tls = _tls_context(source) if secure else None
        self._login = source.login()
        self._client_id = source["client_id"].text() if "client_id" in source else ""
        self.exclusive = bool(self._client_id)
        self._client: Any = None
        self._listeners: defaultdict[str, list[Tag[Topic]]] = defaultdict(list)
        self._held: dict[Tag[Topic], _Held] = {}
        self._arrived: dict[Tag[Topic], threading.Event] = {}
        self._refused: set[str] = set()
        self._lock = threading.Lock()  # For _held.
        self._ready = threading.Event()
        self._refusal = ""

    def await_values(self, wanted: Sequence[Tag[Topic]], seconds: float) -> bool:
        end = time.monotonic() + seconds
        for tag in wanted:
            self._arrived[tag].clear()
            if not self._is_fresh(tag):
                self._arrived[tag].wait(end - time.monotonic())
        return all(map(self._is_fresh, wanted))

    def forget(self, unwanted: Iterable[Tag[Topic]]) -> None:
        with self._lock:
            for tag in filter(self._is_fresh, unwanted):
                del self._held[tag]

    def number_format(self, tag: Tag[Topic]) -> NumberFormat:
        return np.dtype(float)

    def _locate(self, fields: Fields) -> tuple[Topic, Iterable[Hashable]]:
        name = fields["address"].text()
        if "+" in name or "#" in name or len(name.encode()) > 0xFFFF:
            raise fields["address"].error("must be one topic, without + or #")
        topic = Topic(name, *(_path(fields.get(key)) for key in _FIELD_KEYS))
        if (topic.quality or topic.time) and not topic.field:
            raise fields.whole.error("lacks the key field, which says where the JSON has the value")
        return topic, [(name, topic.field)]

    def _listen(self, tag: Tag[Topic]) -> None:
        self._listeners[tag.point.name].append(tag)
        self._arrived[tag] = threading.Event()

    def _connect(self) -> None:
        version = getattr(paho, "CallbackAPIVersion", None)  # Only paho 2 has it.
        options: dict[str, Any] = {"callback_api_version": version.VERSION2} if version else {}
        self._client = client = _Client(
            client_id=self._client_id, reconnect_on_failure=False, **options
        )
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        client.on_failure = self._on_failure
        client.on_socket_open = lambda _client, _data, end: bound_delivery(cast(socket.socket, end))
        if self._tls:
            client.tls_set_context(self._tls)
        if self._login:
            client.username_pw_set(*self._login)
        self._held = {}
        self._ready.clear()
        self._refusal = ""
        client.connect(self._host, self._port, _KEEPALIVE_SECONDS)
        client.loop_start()
        if not self._ready.wait(CONNECT_SECONDS) or self._refusal:
            raise ConnectionError(self._refusal or "the broker did not answer in time")

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        client.disconnect()  # It follows whatever has been published.
        client.loop_stop()

    def _on_connect(self, client: Any, _data: Any, _flags: Any, code: Any, *_: Any) -> None:
        if code == 0:
            client.subscribe([(name, 0) for name in self._listeners])
        else:
            reason = paho.connack_string(code) if isinstance(code, int) else code
            self._refusal = f"the broker refused the connection: {reason}"
            self._ready.set()

    def _on_subscribe(self, _client: Any, _data: Any, _id: Any, codes: Any, *_: Any) -> None:
        self._refused = {
            name for name, code in zip(self._listeners, codes, strict=False) if code != 0
        }
        self._ready.set()

    def _on_disconnect(self, client: Any, *_: Any) -> None:
        self._on_failure(client, "the broker closed the connection, or fell silent")

    def _on_failure(self, client: Any, cause: str) -> None:
        if client is self._client:
            self._refusal = self._refusal or cause
            self._ready.set()
            self._lose(self._refusal)

    def _on_message(self, client: Any, _data: Any, message: Any) -> None:
        now = time.monotonic()
        # Mosquitto holds its next message until this is acknowledged, which Linux delays by 40 ms.
        if hasattr(socket, "TCP_QUICKACK") and (end := client.socket()):
            with contextlib.suppress(OSError):  # paho finds a broken connection for itself.
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        for tag in self._listeners.get(message.topic, ()):
            held = _decode(tag.point, message, now)
            with self._lock:
                # A topic may carry several kinds of message, each with its own fields.
                if isinstance(held.raw, _NoFieldError) and self._is_fresh(tag):
                    continue
                self._held[tag] = held
            if not isinstance(held.raw, PlantError):
                self._arrived[tag].set()

    def _is_fresh(self, tag: Tag[Topic]) -> bool:
        return not isinstance(self._peek(tag), PlantError)

    def _peek(self, tag: Tag[Topic]) -> float | PlantError:
        if (held := self._held.get(tag)) is None:
            if tag.point.name in self._refused:
                return PlantError("was refused by the broker")
            return SilenceError("has no new message")
        if tag.is_action and not tag.max_age:
            return held.raw  # A command stands until the next.
        limit = tag.max_age or tag.period * (_READING_PERIODS if tag.is_reading else _OTHER_PERIODS)
        if not isinstance(held.raw, PlantError) and abs(time.monotonic() - held.since) > limit:
            return SilenceError(f"is stale: its time is more than {limit:g} s from now")
        return held.raw

    def _read(self, wanted: Sequence[Tag[Topic]]) -> Sequence[float | PlantError]:
        with self._lock:
            raws = [self._peek(tag) for tag in wanted]
            for tag, raw in zip(wanted, raws, strict=True):
                if tag.is_reading and not tag.max_age and not isinstance(raw, PlantError):
                    del self._held[tag]  # A repeated reading would pass for a stuck sensor.
        return raws

    def _write(
        self, raws: Mapping[Tag[Topic], float], expires: float
    ) -> dict[Tag[Topic], PlantError]:
        payloads: dict[str, Any] = {}
        with self._lock:
            for tag, raw in raws.items():
                *parents, last = (tag.point.name, *tag.point.field)
                parent = payloads
                for key in parents:
                    parent = parent.setdefault(key, {})
                parent[last] = int(raw) if float(raw).is_integer() else raw
                self._held.pop(tag, None)  # Until the echo comes, it would be read back as applied.
        client = self._client
        for name, payload in payloads.items():
            require_in_time(expires)
            with contextlib.suppress(OSError):
                if client and client.publish(name, json.dumps(payload)).rc == 0:
                    continue
            raise PlantError("was not published, because the connection has broken")
        return {}

    def claim(self, tag: Tag[Topic]) -> None:
        for other in list(self._claims.values()):
            depth = min(len(tag.point.field), len(other.point.field))
            nested = tag.point.field[:depth] == other.point.field[:depth]
            if other is not tag and other.point.name == tag.point.name and nested:
                raise tag.place.error(f"would be written to the same place as {other}")
        super().claim(tag)


def _path(value: Value | None) -> Path:
    return tuple(value.text().split(".")) if value else ()


def _tls_context(source: Fields) -> ssl.SSLContext:
    """Verifies the broker's certificate and its name."""
    files = {key: source[key].existing_path() for key in _TLS_KEYS if key in source}
    try:
        context = ssl.create_default_context(cafile=files.get("tls_ca"))
        if source.together("tls_cert", "tls_key"):
            # With no password, OpenSSL would ask the terminal for one.
            context.load_cert_chain(files["tls_cert"], files["tls_key"], password="")
    except ssl.SSLError as error:
        complaint = f"needs PEM certificates, and a key that fits and is not encrypted: {error}"
        raise source.whole.error(complaint) from None
    return context


def _decode(topic: Topic, message: Any, now: float) -> _Held:
    try:
        if message.retain:
            raise PlantError("has only a retained message, which may be old")
        if len(message.payload) > _MAX_PAYLOAD_BYTES:
            raise PlantError(f"has a message beyond the limit of {_MAX_PAYLOAD_BYTES} bytes")
        if not topic.field:
            return _Held(_number(message.payload.decode("utf-8-sig", "replace")), now)
        try:
            document = json.loads(message.payload)
        except (ValueError, RecursionError):
            raise PlantError("has a message that is not JSON") from None
        value = _follow(document, topic.field)
        if topic.quality and str(_follow(document, topic.quality)).lower() not in _GOOD:
            raise PlantError("has a bad quality")
        age = time.time() - _unix_time(_follow(document, topic.time)) if topic.time else 0
        return _Held(_number(value), now - age)
    except PlantError as error:
        return _Held(error, now)


def _follow(document: Any, path: Path) -> Any:
    try:
        for key in path:
            document = document[int(key) if isinstance(document, list) else key]
    except (LookupError, TypeError, ValueError):
        raise _NoFieldError(f"has no field {'.'.join(path)}") from None
    return document


def _number(value: Any) -> float:
    if isinstance(value, str):
        value = {"true": 1, "false": 0}.get(value.strip().lower(), value)
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        is_json = isinstance(value, dict) or str(value).lstrip().startswith("{")
        raise PlantError("is not a number" + "; for JSON, give its field" * is_json) from None


def _unix_time(value: Any) -> float:
    try:
        if isinstance(value, str):
            return datetime.fromisoformat(value.replace("Z", "+00:00")).timestamp()
        if math.isfinite(value):
            return float(value / 1000 if value > _FIRST_TIME_IN_MILLISECONDS else value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise PlantError("has a time that is neither Unix time nor ISO 8601")
