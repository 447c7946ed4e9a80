"""A connection to a wary-server, and its calls."""

import os
from collections.abc import Sequence

import grpc
import numpy as np
from numpy.typing import ArrayLike

from wary import _convert, _credentials, _log
from wary._api import CHUNK_BYTES, MESSAGES, METHODS, Message
from wary._connection import Connection
from wary._convert import Size
from wary._credentials import File
from wary.control_loop import ControlLoop
from wary.errors import Error
from wary.records import (
    Array,
    Config,
    Evaluation,
    Forecast,
    Mode,
    Preview,
    Session,
    SessionSummary,
    SignalChange,
    StepRequest,
    StepResponse,
)

_SERVING = b"\x08\x01"  # A grpc.health.v1.HealthCheckResponse with that status.
_NO_MATRICES = Size(0, 0)


class Client:
    """Thread-safe. The connection is made by the first call, and again when it breaks or is silent.

    Each call raises Error if the server refuses it, or has not answered within the timeout.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        timeout: float = 60,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
        token_file: File | None = None,
    ) -> None:
        """Raises ValueError or OSError on a bad option.

        Args:
            server: HOST:PORT or unix:PATH. None: $WARY_SERVER, else 127.0.0.1:50051.
            timeout: Seconds for each call.
            tls: Use TLS, trusting gRPC's default authorities. Any PEM file turns it on too.
            tls_ca: A PEM file of the authority to trust instead.
            tls_cert: A PEM file of this client's certificate.
            tls_key: A PEM file of its key.
            token_file: Holds the bearer token. None: $WARY_TOKEN, if set.
        """
        self._connection = Connection(
            server or os.environ.get("WARY_SERVER") or "127.0.0.1:50051",
            timeout,
            _credentials.tls_credentials(tls, tls_ca, tls_cert, tls_key),
            _credentials.token_metadata(token_file),
        )

    def create_session(self, config: Config, session_id: str = "") -> Session:
        """Returns the session with every default filled in. With no id, the server picks one."""
        fields = {"session_id": session_id, "config": config}
        request = _convert.write(_request("CreateSession"), fields, Size.of(config))
        return _convert.read_session(self._connection.call("CreateSession", request))

    def get_session(self, session_id: str) -> Session:
        """Returns its config, and a report of what it has learned."""
        return _convert.read_session(self._call("GetSession", session_id=session_id))

    def list_sessions(self) -> list[SessionSummary]:
        """Returns every page."""
        sessions: list[SessionSummary] = []
        token = ""
        while True:
            page = self._call("ListSessions", page_token=token)
            sessions += (_convert.read(SessionSummary, s, _NO_MATRICES) for s in page.sessions)
            if not (token := page.next_page_token):
                return sessions

    def update_session(
        self,
        session_id: str,
        *,
        mode: Mode | None = None,
        signals: Sequence[SignalChange] = (),
        state_cost: ArrayLike | None = None,
        action_cost: ArrayLike | None = None,
        fallback_gain: ArrayLike | None = None,
        risk: float | None = None,
    ) -> Session:
        """Changes a running session, whole or not at all. Whatever is None stays as it is."""
        fields = {
            "mode": mode,
            "signals": signals,
            "state_cost": state_cost,
            "action_cost": action_cost,
            "fallback_gain": fallback_gain,
            "risk": risk,
        }
        size = Size.of(self.get_session(session_id).config)
        request = _convert.write(_request("UpdateSession", session_id=session_id), fields, size)
        return _convert.read_session(self._connection.call("UpdateSession", request))

    def delete_session(self, session_id: str) -> None:
        """Deletes it for good."""
        self._call("DeleteSession", session_id=session_id)

    def attach(
        self, session_id: str, *, deadline: float = 1, safe_action: ArrayLike | None = None
    ) -> ControlLoop:
        """Continues a session. Nothing is learned across the time that it was left alone.

        Args:
            session_id: An existing session.
            deadline: Seconds that one step may take, reconnecting included.
            safe_action: Commanded when a step gets no answer, approached no faster than each
                action's max_rate. None: hold the last command.
        """
        return ControlLoop(self._connection, self.get_session(session_id), deadline, safe_action)

    def step_batch(self, steps: Sequence[StepRequest]) -> list[StepResponse | Error]:
        """Takes up to 1,024 steps of any sessions, and returns each one's reply or refusal."""
        request = _convert.write(_request("StepBatch"), {"steps": steps}, _NO_MATRICES)
        route = request.steps[0].session_id if steps else ""
        results = self._connection.call("StepBatch", request, route).results
        return [_convert.read_refusal(result) or _convert.read_step(result) for result in results]

    def evaluate(
        self,
        session_id: str,
        states: ArrayLike,
        actions: ArrayLike | None = None,
        *,
        disturbances: ArrayLike | None = None,
        full_covariances: bool = False,
    ) -> Evaluation:
        """Returns what a step would answer without probing, and changes nothing.

        Args:
            session_id: An existing session.
            states: One state, or any array of them with shape (..., n).
            actions: Replace the policy's in the prediction only: one for all, or shape (..., m).
            disturbances: One row for all, or shape (..., d). None: the session's latest.
            full_covariances: Also return the three covariance matrices.
        """
        states = np.atleast_1d(np.asarray(states, dtype=float))
        if states.size == 0:
            raise ValueError("states is empty")
        axes = states.shape[:-1]
        parts = {
            "state": states,
            "action": _for_each_state("actions", actions, axes),
            "disturbance": _for_each_state("disturbances", disturbances, axes),
        }
        points = [{k: part[i].tolist() for k, part in parts.items()} for i in np.ndindex(axes)]
        reply = self._call(
            "Evaluate", session_id=session_id, points=points, full_covariances=full_covariances
        )
        return _convert.read_evaluations(reply.results, axes)

    def forecast(
        self,
        session_id: str,
        steps: int,
        actions: ArrayLike | None = None,
        *,
        preview: Preview | None = None,
    ) -> Forecast:
        """Returns the readings expected over the coming steps, and changes nothing.

        Args:
            session_id: A session that has had a reading.
            steps: How far ahead, from 1 to 2,000.
            actions: One command, or shape (rows, m). The first replaces the last reply's action,
                and the last holds. None: the policy acts, without probing.
            preview: Its row 0 is the step that was last answered.
        """
        size = _NO_MATRICES
        if preview is not None or (actions is not None and np.ndim(actions) > 1):
            size = Size.of(self.get_session(session_id).config)
        if actions is not None and np.ndim(actions) > 1:
            actions = _log.table("actions", actions, size.m)
        plan = _convert.vector(actions)
        request = _request("Forecast", session_id=session_id, steps=steps, actions=plan)
        reply = self._connection.call(
            "Forecast", _convert.write(request, {"preview": preview}, size)
        )
        return _convert.read_forecast(reply, steps)

    def train(
        self,
        session_id: str,
        states: ArrayLike,
        actions: ArrayLike,
        *,
        episode_start: ArrayLike = False,
        terminal: ArrayLike = False,
        missing: ArrayLike | None = None,
        disturbances: ArrayLike | None = None,
    ) -> Session:
        """Learns from a log, whole or not at all. The timeout does not apply.

        Args:
            session_id: An existing session that nothing is stepping.
            states: The readings, oldest first, with shape (rows, n).
            actions: The command given in answer to each, (rows, m). The last may be left out.
            episode_start: One flag per row: the state does not follow from the row before.
            terminal: One flag per row: the episode ends in this state.
            missing: One flag per reading, such as np.isnan(states): its value is to be ignored.
                Columns for the disturbances may follow those for the states.
            disturbances: Their values at each reading, (rows, d).
        """
        size = Size.of(self.get_session(session_id).config)
        requests = _log.requests(
            session_id, size, states, actions, episode_start, terminal, missing, disturbances
        )
        replies = self._connection.call("Train", requests, session_id, timed=False)
        return _convert.read_session(replies[-1].session)

    def export_session(self, session_id: str) -> bytes:
        """Returns a snapshot of the whole session."""
        return b"".join(piece.chunk for piece in self._call("ExportSession", session_id=session_id))

    def import_session(self, snapshot: bytes, session_id: str = "") -> Session:
        """Makes a new session from a snapshot. Never replaces one."""
        pieces = [
            _request("ImportSession", session_id=session_id, chunk=snapshot[i : i + CHUNK_BYTES])
            for i in range(0, len(snapshot), CHUNK_BYTES)
        ]
        reply = self._connection.call("ImportSession", iter(pieces), session_id)
        return _convert.read_session(reply)

    def clone_session(self, session_id: str, new_session_id: str = "") -> Session:
        """Returns the copy."""
        reply = self._call("CloneSession", session_id=session_id, new_session_id=new_session_id)
        return _convert.read_session(reply)

    def check_health(self) -> None:
        """Raises UNAVAILABLE if the server is down or draining, or its storage is failing."""
        connection = self._connection
        with connection.asking(connection.channels.current) as link:
            reply = link.check_health(b"", timeout=connection.timeout)
        if reply != _SERVING:
            cause = "it is draining, or its storage is failing"
            message = f"server {connection.server} is not serving: {cause}"
            raise Error(grpc.StatusCode.UNAVAILABLE, message)

    def close(self) -> None:
        """Ends the connection. Any later call or step raises ValueError."""
        self._connection.channels.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, method: str, **fields: object) -> Message:
        return self._connection.call(method, _request(method, **fields))


def _for_each_state(name: str, values: ArrayLike | None, axes: tuple[int, ...]) -> Array:
    rows = np.atleast_1d(np.asarray([] if values is None else values, dtype=float))
    try:
        return np.broadcast_to(rows, axes + rows.shape[-1:])
    except ValueError:
        raise ValueError(
            f"{name} has shape {rows.shape}, but it must be one row, or a row for each state"
        ) from None


def _request(method: str, **fields: object) -> Message:
    return MESSAGES[METHODS[method].input_type[1:]](**fields)
