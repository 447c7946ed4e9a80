"""Cuts a log's arrays into Train requests."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wary._api import CHUNK_BYTES, MESSAGES, Message
from wary._convert import Size
from wary.records import Array

_ROW_OVERHEAD_BYTES = 20


def requests(
    session_id: str,
    size: Size,
    states: ArrayLike,
    actions: ArrayLike,
    episode_start: ArrayLike,
    terminal: ArrayLike,
    missing: ArrayLike | None,
    disturbances: ArrayLike | None,
) -> Iterator[Message]:
    """Checks the shapes at once, because gRPC hides what an iterator raises."""
    readings, commands = table("states", states, size.n), table("actions", actions, size.m)
    rows = len(readings)
    if len(commands) not in (rows, rows - 1):
        raise ValueError(f"actions has {len(commands)} rows, but it must have {rows} or {rows - 1}")
    starts, ends = _flags("episode_start", episode_start, rows), _flags("terminal", terminal, rows)
    loads = np.zeros((rows, 0))
    if disturbances is not None:
        if not size.d:
            raise ValueError("disturbances is given, but the session has none")
        loads = table("disturbances", disturbances, size.d)
    if len(loads) != rows:
        raise ValueError(f"disturbances has {len(loads)} rows, but it must have {rows}")
    unread = np.zeros(readings.shape)
    if missing is not None:
        states_only = np.shape(missing)[1:] in ((), (size.n,))
        unread = table("missing", missing, size.n if states_only else size.n + size.d)
    if len(unread) != rows or not np.isin(unread, (0, 1)).all():
        raise ValueError(f"missing must hold one True or False for each reading in the {rows} rows")
    chunk = CHUNK_BYTES // (9 * (size.n + size.d) + 8 * size.m + _ROW_OVERHEAD_BYTES)

    def request(first: int) -> Message:
        message = MESSAGES["wary.v1.TrainRequest"](
            session_id=session_id, commit=first + chunk >= rows
        )
        for i in range(first, min(first + chunk, rows)):
            message.rows.add(
                state=readings[i].tolist(),
                action=commands[i : i + 1].ravel().tolist(),
                episode_start=bool(starts[i]),
                terminal=bool(ends[i]),
                missing=np.flatnonzero(unread[i]).tolist(),
                disturbance=loads[i].tolist(),
            )
        return message

    return map(request, range(0, rows, chunk))


def table(name: str, values: ArrayLike, columns: int) -> Array:
    table = np.asarray(values, dtype=float)
    if table.size == 0:
        raise ValueError(f"{name} is empty")
    if table.shape[1:] != (columns,) and (table.ndim, columns) != (1, 1):
        raise ValueError(f"{name} has shape {table.shape}, but it must be (rows, {columns})")
    return table.reshape(-1, columns)


def _flags(name: str, values: ArrayLike, rows: int) -> NDArray[np.bool_]:
    if np.shape(values) not in ((), (rows,)) or not np.isin(values, (0, 1)).all():
        raise ValueError(f"{name} must hold one True or False for each of the {rows} rows")
    return np.broadcast_to(np.asarray(values, dtype=bool), rows)
