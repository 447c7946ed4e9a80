"""Between Protobuf messages and the records of records.py, by the names of their fields."""

import dataclasses
import functools
import operator
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf.descriptor import EnumDescriptor
from grpc import StatusCode
from numpy.typing import ArrayLike

from wary import records
from wary._api import MESSAGES, Message
from wary.errors import Error

Record = TypeVar("Record")
_Reader = Callable[[Message, "Size"], Any]

# Rows and columns, in states (n), actions (m) and memory (z). Any other list is a vector.
_MATRICES = {
    "action_cost": "mm",
    "action_covariance": "mm",
    "action_matrix": "nm",
    "additive_covariance": "nn",
    "effect": "nz",
    "fallback_gain": "mn",
    "from_action": "zm",
    "from_reading": "zn",
    "gain": "mn",
    "initial_action_matrix": "nm",
    "initial_gain": "mn",
    "initial_state_matrix": "nn",
    "last_action_effect": "nm",
    "last_action_gain": "mm",
    "memory_gain": "mz",
    "model_covariance": "nn",
    "noise_covariance": "nn",
    "state_cost": "nn",
    "state_matrix": "nn",
    "transition": "zz",
}
# The columns of a preview's fields, which may also be disturbances (d).
_PREVIEWS = {"setpoint": "n", "disturbance": "d", "band_min": "n", "band_max": "n", "price": "m"}
_SIGNALS = {"n": "state", "m": "action", "d": "disturbance"}
_UNKNOWN = -1
_VECTORS = {"applied_action", "disturbance", "pending_actions", "setpoint", "state"}
_CODES = {code.value[0]: code for code in StatusCode}
_RECORDS = {"SessionConfig": records.Config, **vars(records)}


@dataclasses.dataclass(frozen=True)
class Size:
    """How many signals of each kind a session has, and how large its memory is."""

    n: int
    m: int
    d: int = 0
    z: int = 0

    @classmethod
    def of(cls, config: Message) -> "Size":
        """Of a Config, or of its message."""
        return cls(len(config.states), len(config.actions), len(config.disturbances))

    @classmethod
    def of_step(cls, step: records.StepRequest) -> "Size":
        """As far as the step alone can tell."""
        return cls(len(vector(step.state)), _UNKNOWN, len(vector(step.disturbance)) or _UNKNOWN)

    def preview_columns(self, field: str) -> int:
        columns: int = getattr(self, _PREVIEWS[field])
        return columns

    def shape(self, matrix: str) -> tuple[int, ...]:
        return tuple(getattr(self, axis) for axis in _MATRICES[matrix])


def vector(values: ArrayLike | None) -> list[float]:
    """Takes a number, a row or a column. None is empty, which the service reads as unset."""
    return [] if values is None else np.asarray(values, dtype=float).ravel().tolist()


def indices(missing: ArrayLike | None) -> list[int]:
    """Takes the indices of the missing readings, or a flag for each reading."""
    if missing is None:
        return []
    values = np.asarray(missing).ravel()
    if values.dtype == bool:
        values = np.flatnonzero(values)
    elif values.size and not np.issubdtype(values.dtype, np.integer):
        raise TypeError(f"{missing!r} holds neither the indices of readings nor a flag for each")
    found: list[int] = values.tolist()
    return found


def write(message: Message, values: Mapping[str, Any], size: Size) -> Message:
    """Sets each of the message's fields whose value is not None, and returns the message."""
    for name, value in values.items():
        if value is None:
            continue
        field = message.DESCRIPTOR.fields_by_name[name]
        try:
            if name in _MATRICES:
                getattr(message, name).extend(_row_major(value, size.shape(name)))
            elif name in _VECTORS:
                getattr(message, name).extend(vector(value))
            elif name == "missing":
                message.missing.extend(indices(value))
            elif name == "preview":
                _write_preview(message.preview, value, size)
            elif field.enum_type:
                setattr(message, name, _enum_number(field.enum_type, value))
            elif not field.message_type:
                setattr(message, name, value.item() if isinstance(value, np.generic) else value)
            elif hasattr(part := getattr(message, name), "DESCRIPTOR"):
                _write_record(part, value, size)
            else:
                for item in value:
                    _write_record(part.add(), item, size)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{name}: {error}") from None
    return message


def read(kind: Callable[..., Record], message: Message, size: Size) -> Record:
    """Makes a record of that kind from the message."""
    readers = _readers(kind, message.DESCRIPTOR.full_name)
    return kind(**{name: reader(message, size) for name, reader in readers.items()})


def read_session(message: Message) -> records.Session:
    size = dataclasses.replace(Size.of(message.config), z=message.report.memory.filter.size)
    session = read(records.Session, message, size)
    if not message.report.responses:
        return session
    period = session.config.period_seconds

    def by_state(flat: Any, columns: int) -> list[list[records.Response]]:
        timed = [dataclasses.replace(response, period_seconds=period) for response in flat]
        return [timed[i : i + columns] for i in range(0, len(timed), columns or 1)]

    report = dataclasses.replace(
        session.report,
        responses=by_state(session.report.responses, size.m),
        disturbance_responses=by_state(session.report.disturbance_responses, size.d),
    )
    return dataclasses.replace(session, report=report)


def read_forecast(message: Message, steps: int) -> records.Forecast:
    tables = _field_names(records.Forecast)[1:]
    rows = {name: np.reshape(getattr(message, name)[:], (steps, -1)) for name in tables}
    return records.Forecast(message.sequence, **rows)


def read_refusal(reply: Message) -> Error | None:
    return Error(_CODES[reply.error.code], reply.error.message) if reply.HasField("error") else None


def read_step(message: Message) -> records.StepResponse:
    size = Size(len(message.predicted_state), len(message.action))
    return read(records.StepResponse, message, size)


def read_evaluations(results: Sequence[Message], axes: tuple[int, ...]) -> records.Evaluation:
    """Stacks each field of the results along the given axes."""
    size = Size(len(results[0].predicted_state), len(results[0].action))
    fields: dict[str, Any] = {}
    for name, reader in _readers(records.Evaluation, results[0].DESCRIPTOR.full_name).items():
        values = [reader(result, size) for result in results]
        unset = values[0] is None
        fields[name] = None if unset else np.reshape(values, axes + np.shape(values[0]))
    return records.Evaluation(**fields)


def _write_record(message: Message, record: object, size: Size) -> None:
    _require_kind(record, _RECORDS[message.DESCRIPTOR.name])
    if isinstance(record, records.StepRequest) and record.preview is not None:
        size = Size.of_step(record)
    write(message, vars(record), size)


def _require_kind(record: object, kind: type) -> None:
    if not isinstance(record, kind):
        raise TypeError(f"{reprlib.repr(record)} is not a {kind.__name__}")


@functools.cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@functools.cache
def _readers(kind: Any, message_name: str) -> dict[str, _Reader]:
    """How each of the record's fields is read. That is decided once, since every step reads one."""
    blank = MESSAGES[message_name]()
    names = (name for name in _field_names(kind) if name in blank.DESCRIPTOR.fields_by_name)
    return {name: _reader(blank, name) for name in names}


def _reader(blank: Message, name: str) -> _Reader:
    field, get = blank.DESCRIPTOR.fields_by_name[name], operator.attrgetter(name)
    if field.enum_type:
        names = _enum_names(field.enum_type)
        return lambda message, _: names.get(get(message))
    if isinstance(get(blank), str | int | float):
        if field.containing_oneof:
            return lambda message, _: get(message) if message.HasField(name) else None
        return lambda message, _: get(message)
    if field.message_type:
        kind = _RECORDS[field.message_type.name]
        if hasattr(get(blank), "DESCRIPTOR"):
            return lambda m, size: read(kind, get(m), size) if m.HasField(name) else None
        return lambda message, size: [read(kind, item, size) for item in get(message)]
    if name in _MATRICES:
        return lambda m, size: np.reshape(get(m)[:], size.shape(name)) if get(m) else None
    if name == "limit_risk":
        return lambda message, _: np.array(get(message)[:]) if get(message) else None
    if field.type == field.TYPE_STRING:
        return lambda message, _: get(message)[:]
    return lambda message, _: np.array(get(message)[:])


def _write_preview(message: Message, preview: object, size: Size) -> None:
    _require_kind(preview, records.Preview)
    for name, rows in vars(preview).items():
        if rows is None:
            continue
        try:
            table = np.asarray(rows, dtype="<f8")
        except (TypeError, ValueError):
            raise ValueError(f"{name} must hold numbers, in rows of one length") from None
        columns, kind = size.preview_columns(name), _SIGNALS[_PREVIEWS[name]]
        if table.size and columns == 0:
            raise ValueError(f"{name} is given, but the session has no {kind}")
        # The server sees only a flat list, and would take a transposed table for the right one.
        if table.ndim > 2 or (table.ndim == 2 and columns not in (_UNKNOWN, table.shape[1])):
            raise ValueError(
                f"{name} has shape {table.shape}, but it must have a row for each step, and a "
                f"column for each {kind}" + f": (rows, {columns})" * (columns != _UNKNOWN)
            )
        number = message.DESCRIPTOR.fields_by_name[name].number
        message.MergeFromString(_packed(number, table.tobytes()))


def _packed(field_number: int, data: bytes) -> bytes:
    """A repeated field in Protobuf's wire format, which takes an array's bytes as they are."""
    head = bytearray()
    for number in field_number << 3 | 2, len(data):
        while number > 0x7F:
            head.append(number & 0x7F | 0x80)
            number >>= 7
        head.append(number)
    return bytes(head) + data


def _row_major(matrix: ArrayLike, shape: tuple[int, ...]) -> list[float]:
    # The server sees only a flat list, and would take a transposed matrix for the right one.
    if np.ndim(matrix) > 1 and np.shape(matrix) != shape:
        raise ValueError(f"the shape is {np.shape(matrix)}, but it must be {shape}")
    return vector(matrix)


@functools.cache
def _enum_names(enum: EnumDescriptor) -> dict[int, str]:
    prefix = re.sub(r"(?<=.)(?=[A-Z])", "_", enum.name).lower() + "_"
    names = {value.number: value.name.lower().removeprefix(prefix) for value in enum.values}
    return {number: name for number, name in names.items() if name != "unspecified"}


def _enum_number(enum: EnumDescriptor, name: str) -> int:
    numbers = {known: number for number, known in _enum_names(enum).items()}
    if name not in numbers:
        raise ValueError(f"{name!r} is not one of {', '.join(numbers)}")
    return numbers[name]
