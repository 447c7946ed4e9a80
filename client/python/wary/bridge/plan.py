"""Reads the bridge's file. It opens no connection, and raises SetupError at the first mistake."""

import dataclasses
import importlib
import re
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from wary import records
from wary.bridge import tags
from wary.bridge.link import Link, Simulation
from wary.bridge.settings import Fields, SetupError, Value
from wary.bridge.tags import Tag
from wary.client import Client
from wary.records import Config, Signal

_SPREAD = 0.8  # Of a period. The last loop must be done with a reading before the next arrives.
_CALL_SECONDS = 2  # For any call to the server but a step.
_SHARED_KEYS = ("server", "source", "period_seconds")
_LOOP_KEYS = (
    *_SHARED_KEYS,
    *("session", "config", "signals", "auto", "heartbeat", "status", "condition", "log"),
)
_SERVER_FILES = ("tls_ca", "tls_cert", "tls_key", "token_file")
_SIGNAL_KEYS = ("setpoint", "applied", "dither", "safe")
_CHOICES = {"mode": records.Mode, "method": records.Method, "approximator": records.Approximator}
# What a source looks like; its module and class; and the extra that brings its library.
_PROTOCOLS = (
    (r"mqtts?://.*", "mqtt", "MqttLink", "mqtt"),
    (r"opc\.tcp://.*", "opcua", "OpcUaLink", "opcua"),
    (r"modbus://.*", "modbus", "ModbusLink", "modbus"),
    (r"(?!.*://).*\.fmu", "fmu", "FmuLink", "fmi"),
    (r"\.{0,2}/.*|COM\d+", "modbus", "ModbusLink", "modbus"),
)


@dataclass(frozen=True)
class DitherPlan:
    tag: Tag[Any]
    size: float | None
    spell_seconds: float | None


@dataclass(frozen=True)
class SignalPlan:
    """The session says whether it is a state, an action or a disturbance."""

    fields: Fields
    tag: Tag[Any]
    setpoint: Tag[Any] | None
    applied: Tag[Any] | None
    dither: DitherPlan | None
    safe: float | None


@dataclass(frozen=True)
class LoopPlan:
    fields: Fields
    client: Client
    session_id: str
    config: Config | None  # For a session that does not exist yet.
    period: float
    phase: float  # A share of the period, which keeps many loops from all working at once.
    link: Link[Any]
    signals: dict[str, SignalPlan]
    auto: Tag[Any] | None
    auto_value: float
    heartbeat: Tag[Any] | None
    status: Tag[Any] | None
    condition: Tag[Any] | None
    log: Path | None


def load(file: Path, only: Container[int] | None = None) -> list[LoopPlan]:
    """Returns the loops at those indices, or else all."""
    top = Value.load(file).fields((*_LOOP_KEYS, "loops"))
    if "loops" not in top:
        return [_Reader().loop(top, 0)]
    for key, value in top.items():
        if key not in (*_SHARED_KEYS, "loops"):
            raise value.error(
                f"belongs in each of loops, which share only {', '.join(_SHARED_KEYS)}"
            )
    reader = _Reader()
    loops = [item.fields(_LOOP_KEYS) for item in top["loops"].items()]
    for fields in loops:
        fields.inherit(top, _SHARED_KEYS)
    return [
        reader.loop(fields, _SPREAD * i / len(loops))
        for i, fields in enumerate(loops)
        if only is None or i in only
    ]


class _Reader:
    """Loops with the same server or source share its connection."""

    def __init__(self) -> None:
        self._clients: dict[object, Client] = {}
        self._links: dict[str, Link[Any]] = {}
        self._loops: list[LoopPlan] = []

    def loop(self, fields: Fields, phase: float) -> LoopPlan:
        period = fields["period_seconds"].positive(1e6)
        link = self._link(fields["source"])
        tag_keys = (*tags.KEYS, *link.TAG_KEYS)
        auto = fields["auto"].addressed((*tag_keys, "when")) if "auto" in fields else None
        heartbeat, status, condition = (
            link.tag(fields[key].addressed(link.TAG_KEYS), period, listen=False)
            if key in fields
            else None
            for key in ("heartbeat", "status", "condition")
        )
        plan = LoopPlan(
            fields,
            self._client(fields.get("server")),
            fields["session"].text(),
            _config(fields["config"], period, link) if "config" in fields else None,
            period,
            phase,
            link,
            {
                name: _signal(value.addressed((*tag_keys, *_SIGNAL_KEYS)), link, period)
                for name, value in fields["signals"].entries().items()
            },
            link.tag(auto, period, listen=True) if auto else None,
            _switch_value(auto["when"]) if auto and "when" in auto else 1,
            heartbeat,
            status,
            condition,
            fields["log"].path().resolve() if "log" in fields else None,
        )
        for other in self._loops:
            _require_apart(plan, other)
        for tag in filter(None, (heartbeat, status, condition)):
            link.claim(tag)
        self._loops.append(plan)
        return plan

    def _client(self, server: Value | None) -> Client:
        if server is None:
            try:
                return self._shared_client(None)
            except ValueError as error:
                raise SetupError(str(error)) from None
        fields = server.addressed(("tls", *_SERVER_FILES))
        address = fields["address"].text()
        if re.match(r"(https?|grpcs?|tcp)://", address):
            raise fields["address"].error("must be HOST:PORT or unix:PATH")
        files = {key: fields[key].existing_path() for key in _SERVER_FILES if key in fields}
        try:
            return self._shared_client(
                address, tls="tls" in fields and fields["tls"].flag(), **files
            )
        except ValueError as error:
            raise server.error(f"cannot be used: {error}") from None

    def _shared_client(self, address: str | None, **options: Any) -> Client:
        key = (address, *options.items())
        if key not in self._clients:
            self._clients[key] = Client(address, timeout=_CALL_SECONDS, **options)
        return self._clients[key]

    def _link(self, source: Value) -> Link[Any]:
        keys = [key.lower() for key in source.entries()] if source.is_mapping else []
        address = source.addressed([key for key in keys if key != "address"])["address"]
        if "password" in keys or re.match(r"[^/]*//.*@", address.text()):
            raise source.error(
                "must hold no password: give username, and password_file or password_env"
            )
        kind = _link_class(address)
        fields = source.addressed(kind.SOURCE_KEYS)
        name = address.text()
        if name not in self._links:
            self._links[name] = kind(fields)
        elif _plain(self._links[name].source) != _plain(fields):
            raise source.error(
                f"has the address of {self._links[name].source.whole.name}, and so its connection, "
                "but other settings. Give the same; a Modbus tag can have its own unit."
            )
        return self._links[name]


def _link_class(address: Value) -> type[Link[Any]]:
    for pattern, module, name, extra in _PROTOCOLS:
        if re.fullmatch(pattern, address.text(), re.IGNORECASE):
            try:
                kind: type[Link[Any]] = getattr(
                    importlib.import_module(f"wary.bridge.{module}"), name
                )
            except ImportError as error:
                complaint = f"needs a library: install wary with its extra [{extra}] ({error})"
                raise address.error(complaint) from None
            return kind
    raise address.error(
        f"is {address.text()!r}, but must start with mqtt://, mqtts://, opc.tcp:// or modbus://, "
        "or be the path of a serial port or an .fmu file"
    )


def _plain(fields: dict[str, Value]) -> dict[str, object]:
    return {k: _plain(v.entries()) if v.is_mapping else v.text() for k, v in fields.items()}


def _require_apart(plan: LoopPlan, other: LoopPlan) -> None:
    name = other.fields.whole.name
    if plan.client is other.client and plan.session_id == other.session_id:
        raise plan.fields["session"].error(f"is also the session of {name}")
    if plan.log and plan.log == other.log:
        raise plan.fields["log"].error(f"is also the log of {name}")
    if (
        isinstance(plan.link, Simulation)
        and plan.link is other.link
        and plan.period != other.period
    ):
        raise plan.fields.whole.error(f"must have the period of {name}, whose FMU it shares")


def _switch_value(value: Value) -> float:
    return value.flag() if value.text().lower() in ("true", "false") else value.number()


def _signal(fields: Fields, link: Link[Any], period: float) -> SignalPlan:
    def companion(key: str, *more_keys: str) -> Fields:
        """It is in the signal's units and format, unless it gives its own."""
        own = fields[key].addressed((*tags.KEYS, *link.TAG_KEYS, *more_keys))
        own.inherit(fields, link.FORMAT_KEYS)
        if not any(key in own for key in tags.SCALING_KEYS):
            own.inherit(fields, tags.SCALING_KEYS)
        return own

    tag = link.tag(fields, period, listen="applied" not in fields)
    setpoint, applied = (
        link.tag(companion(key), period, listen=True) if key in fields else None
        for key in ("setpoint", "applied")
    )
    dither = None
    if "dither" in fields:
        own = companion("dither", "size", "spell_seconds")
        size, spell = (
            own[k].positive(1e300) if k in own else None for k in ("size", "spell_seconds")
        )
        dither = DitherPlan(link.tag(own, period, listen=False), size, spell)
        if all(own.get(key) is fields.get(key) for key in tags.SCALING_KEYS):
            dither.tag.offset = 0  # It is a difference of two commands.
        link.claim(dither.tag)
    safe = fields["safe"].number() if "safe" in fields else None
    return SignalPlan(fields, tag, setpoint, applied, dither, safe)


def _config(value: Value, period: float, link: Link[Any]) -> Config:
    """The server checks the values. A real plant is watched unless the file says otherwise."""
    if not value.is_mapping:
        value = Value.load(value.path())
    fields = value.fields([field.name for field in dataclasses.fields(Config)])
    mode = "control" if isinstance(link, Simulation) else "watch"
    config: dict[str, Any] = {"mode": mode, "period_seconds": period}
    for key, item in fields.items():
        if key in _CHOICES:
            config[key] = item.choice(get_args(_CHOICES[key]))
        elif key in ("seed", "delay_steps"):
            config[key] = item.whole(0, 2**53 if key == "seed" else 2**31 - 1)
        elif key in ("discount", "period_seconds", "risk"):
            config[key] = item.number()
        elif key == "disturbances":
            config[key] = list(map(_config_signal, item.items()))
        elif key not in ("states", "actions"):
            config[key] = [
                [cell.number() for cell in row.items()] if row.is_list else row.number()
                for row in item.items()
            ]
    states, actions = (list(map(_config_signal, fields[k].items())) for k in ("states", "actions"))
    return Config(states, actions, **config)


def _config_signal(value: Value) -> Signal:
    if not value.is_mapping:
        return Signal(value.text())
    fields = value.fields([field.name for field in dataclasses.fields(Signal)])
    others: dict[str, Any] = {
        key: item.flag() if key == "periodic" else item.number()
        for key, item in fields.items()
        if key != "name"
    }
    return Signal(fields["name"].text(), **others)
