"""What the client does for a proxy and its replicas, as seen by a mock server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from loops import LOOPS

import wary
from wary._api import MESSAGES, METHODS, SERVICE

PATIENT = 60
CONFIG = wary.Config([wary.Signal("level")], [wary.Signal("valve")])
SESSION_METHODS = "CreateSession", "GetSession", "UpdateSession", "ImportSession", "CloneSession"


class Call(NamedTuple):
    method: str
    routes: list[bytes]
    requests: list


class Mock(grpc.GenericRpcHandler):
    """Records each call, and answers with as little as the client accepts."""

    def __init__(self):
        self.calls = []
        self.refusals = []  # The codes with which the next steps are refused, within their stream.

    def routes(self, method):
        return [call.routes for call in self.calls if call.method == method]

    def sequences(self):
        streams = (call.requests for call in self.calls if call.method == "Control")
        return [[step.sequence for step in stream] for stream in streams]

    def service(self, details):
        method = METHODS[details.method.removeprefix(f"/{SERVICE}/")]
        routes = [value for key, value in details.invocation_metadata if key == "wary-session-bin"]
        call = Call(method.name, routes, [])
        self.calls.append(call)
        reply_type = MESSAGES[method.output_type[1:]]

        # On the wire every kind of call is a stream each way.
        def handle(requests, _context):
            for request in requests:
                call.requests.append(request)
                yield reply_type(**self._answer(method.name, request))

        return grpc.stream_stream_rpc_method_handler(
            handle, MESSAGES[method.input_type[1:]].FromString, reply_type.SerializeToString
        )

    def _answer(self, method, request):
        if method == "Control" and self.refusals:
            return {"sequence": request.sequence, "error": {"code": self.refusals.pop(0).value[0]}}
        if method == "Control":
            return {"sequence": request.sequence, "action": [request.sequence]}
        if method == "Evaluate":
            return {"results": [{"action": [0], "predicted_state": [0]}]}
        session = {
            "session_id": getattr(request, "session_id", ""),
            "config": {"states": [{"name": "level"}], "actions": [{"name": "valve"}]},
        }
        session["config"]["delay_steps"] = 3
        if method == "Train":
            return {"session": session}
        return session if method in SESSION_METHODS else {}


@pytest.fixture
def mock():
    return Mock()


@pytest.fixture
def address(mock):
    server = grpc.server(ThreadPoolExecutor(8), [mock])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None).wait()


@pytest.fixture
def client(address):
    with wary.Client(address) as client:
        yield client


def control(client, session_id):
    with client.attach(session_id, deadline=PATIENT) as loop:
        assert loop.step(0).error is None


def step_batch(client, session_id):
    client.step_batch([wary.StepRequest(name, 1, [0]) for name in (session_id, "second")])


CALLS = {
    "CreateSession": lambda client, name: client.create_session(CONFIG, name),
    "GetSession": wary.Client.get_session,
    "UpdateSession": wary.Client.update_session,
    "DeleteSession": wary.Client.delete_session,
    "Control": control,
    "StepBatch": step_batch,
    "Evaluate": lambda client, name: client.evaluate(name, [0]),
    "Train": lambda client, name: client.train(name, [0, 1], [0]),
    "ExportSession": wary.Client.export_session,
    "ImportSession": lambda client, name: client.import_session(b"snapshot", name),
    "CloneSession": lambda client, name: client.clone_session(name, "copy"),
}


@pytest.mark.parametrize("method", CALLS)
@pytest.mark.parametrize(
    ("session_id", "routes"),
    [
        pytest.param("Ofen 3/süd", [b"Ofen 3/s\xc3\xbcd"], id="whole"),
        pytest.param("x" * 127 + "ü" * 9, [b"x" * 127 + b"\xc3"], id="cut"),
        pytest.param("", [], id="none"),
    ],
)
def test_a_call_carries_its_session_id(client, mock, method, session_id, routes):
    CALLS[method](client, session_id)
    assert mock.routes(method) == [routes]


def test_a_call_about_no_session_carries_none(client, mock):
    client.list_sessions()
    client.step_batch([])
    assert [call.routes for call in mock.calls] == [[], []]


@pytest.mark.parametrize("answered", [0, 2])
def test_an_unavailable_step_is_retried_on_a_new_stream(client, mock, answered):
    with client.attach("oven", deadline=PATIENT) as loop:
        for _ in range(answered):
            loop.step(0)
        mock.refusals = [StatusCode.UNAVAILABLE] * 2
        commands = [loop.step(0.5), loop.step(0)]
    refused = answered + 1
    assert [(c.error, *c.action) for c in commands] == [(None, refused), (None, refused + 1)]
    assert mock.sequences() == [[*range(1, refused + 1)], [refused], [refused, refused + 1]]
    assert mock.routes("Control") == [[b"oven"]] * 3
    assert mock.calls[-1].requests[0].state == [0.5]


@pytest.mark.parametrize("rows", [1, 15, 16, 200, 2100])  # Lengths of one, two and three bytes.
def test_a_preview_arrives_row_by_row(client, mock, rows):
    table = np.arange(2.0 * rows).reshape(rows, 2)
    forms = table, np.asfortranarray(table), table.astype(">f4"), table.tolist(), table.ravel()
    steps = [wary.StepRequest("a", 1, [0, 0], preview=wary.Preview(band_max=f)) for f in forms]
    client.step_batch(steps)
    expected = MESSAGES["wary.v1.Preview"](band_max=range(2 * rows))
    assert [step.preview for step in mock.calls[0].requests[0].steps] == [expected] * len(forms)


def test_another_refusal_is_not_retried_and_keeps_the_stream(client, mock):
    mock.refusals = [StatusCode.RESOURCE_EXHAUSTED]
    with client.attach("oven", deadline=PATIENT) as loop:
        assert loop.step(0).error.code is StatusCode.RESOURCE_EXHAUSTED
        assert loop.step(0).error is None
    assert mock.sequences() == [[1, 2]]


@pytest.mark.parametrize("language", LOOPS)
def test_a_new_stream_is_told_the_commands_in_flight(address, mock, language):
    with closing(LOOPS[language](address, "oven", PATIENT)) as loop:
        for _ in range(4):
            loop.step([0])  # The mock commands 1, 2, 3 and 4.
        loop.step([0], applied_action=[40])
        mock.refusals = [StatusCode.RESOURCE_EXHAUSTED, StatusCode.UNAVAILABLE]
        assert loop.step([0]) == ("RESOURCE_EXHAUSTED", [5])
        assert loop.step([0]) == ("OK", [7])
    first = mock.calls[-1].requests[0]
    assert (first.pending_actions, first.applied_action) == ([40, 5, 5], [5])
