"""Between Protobuf messages and the records of records.py, by the names of their fields."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf.descriptor import EnumDescriptor
from grpc import StatusCode
from numpy.typing import ArrayLike

from wary import records
from wary._api import Message
from wary.errors import Error

Record = TypeVar("Record")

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
_VECTORS = {"applied_action", "pending_actions", "setpoint", "state"}
_CODES = {code.value[0]: code for code in StatusCode}
_RECORDS = {"SessionConfig": records.Config, **vars(records)}


@dataclasses.dataclass(frozen=True)
class Size:
    """How many states and actions a session has, and how large its memory is."""

    n: int
    m: int
    z: int = 0

    @classmethod
    def of(cls, config: Message) -> "Size":
        """Of a Config, or of its message."""
        return cls(len(config.states), len(config.actions))

    def shape(self, matrix: str) -> tuple[int, ...]:
        return tuple(getattr(self, axis) for axis in _MATRICES[matrix])


def vector(values: ArrayLike | None) -> list[float]:
    """Takes a number, a row or a column. None is empty, which the service reads as unset."""
    return [] if values is None else np.asarray(values, dtype=float).ravel().tolist()


def indices(missing: ArrayLike | None) -> list[int]:
    """Takes the indices of the missing readings, or a flag for each reading."""
    values = np.ravel([] if missing is None else missing)
    if values.dtype == bool:
        values = np.flatnonzero(values)
    elif values.size and not np.issubdtype(values.dtype, np.integer):
        raise TypeError(f"{missing!r} holds neither the indices of states nor a flag for each")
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
    names = (name for name in _field_names(kind) if name in message.DESCRIPTOR.fields_by_name)
    return kind(**{name: _read_field(message, name, size) for name in names})


def read_session(message: Message) -> records.Session:
    size = dataclasses.replace(Size.of(message.config), z=message.report.memory.filter.size)
    session = read(records.Session, message, size)
    if not message.report.responses:
        return session
    responses = [
        dataclasses.replace(
            read(records.Response, response, size), period_seconds=session.config.period_seconds
        )
        for response in message.report.responses
    ]
    by_state = [responses[i : i + size.m] for i in range(0, len(responses), size.m)]
    report = dataclasses.replace(session.report, responses=by_state)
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
    for name in _field_names(records.Evaluation):
        values = [_read_field(result, name, size) for result in results]
        unset = values[0] is None
        fields[name] = None if unset else np.reshape(values, axes + np.shape(values[0]))
    return records.Evaluation(**fields)


def _write_record(message: Message, record: object, size: Size) -> None:
    kind = _RECORDS[message.DESCRIPTOR.name]
    if not isinstance(record, kind):
        raise TypeError(f"{record!r} is not a {kind.__name__}")
    write(message, vars(record), size)


@functools.cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def _read_field(message: Message, name: str, size: Size) -> Any:
    field = message.DESCRIPTOR.fields_by_name[name]
    value = getattr(message, name)
    if field.enum_type:
        return _enum_names(field.enum_type).get(value)
    if isinstance(value, str | int | float):
        return None if field.containing_oneof and not message.HasField(name) else value
    if field.message_type:
        kind = _RECORDS[field.message_type.name]
        if hasattr(value, "DESCRIPTOR"):
            return read(kind, value, size) if message.HasField(name) else None
        return [read(kind, item, size) for item in value]
    if name in _MATRICES:
        return np.reshape(value[:], size.shape(name)) if value else None
    return value[:] if field.type == field.TYPE_STRING else np.array(value[:])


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
