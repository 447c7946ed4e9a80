import dataclasses
import importlib.metadata
import pickle
import subprocess

import numpy as np
import pytest
from conftest import BIN, NoisyPlant
from grpc import StatusCode
from numpy.testing import assert_allclose, assert_array_equal

import wary
from wary import Config, Signal
from wary._api import MESSAGES


def refusal(call, *arguments):
    with pytest.raises(wary.Error) as caught:
        call(*arguments)
    return caught.value


def test_learns_a_gain_near_the_riccati_optimum(client, plant):
    plant.drive(client.attach("plant", deadline=60), 1000)
    report = client.get_session("plant").report
    a, b, gain = plant.a, plant.b, report.gain
    optimal = learned = np.eye(2)  # The costs to go.
    for _ in range(500):
        best = -np.linalg.solve(0.1 + b.T @ optimal @ b, b.T @ optimal @ a)
        optimal = np.eye(2) + a.T @ optimal @ (a + b @ best)
        learned = np.eye(2) + 0.1 * gain.T @ gain + (a + b @ gain).T @ learned @ (a + b @ gain)
    assert np.trace(learned) < 1.1 * np.trace(optimal)
    assert (gain.shape, report.model.action_matrix.shape) == ((1, 2), (2, 1))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (wary.AffineMap, "AffineMap"),
        (wary.Config, "SessionConfig"),
        (wary.Evaluation, "Evaluation"),
        (wary.Forecast, "ForecastResponse"),
        (wary.Memory, "Memory"),
        (wary.MemoryFilter, "MemoryFilter"),
        (wary.Preview, "Preview"),
        (wary.Reminder, "Reminder"),
        (wary.Report, "Report"),
        (wary.Session, "Session"),
        (wary.SessionSummary, "SessionSummary"),
        (wary.Signal, "Signal"),
        (wary.StepRequest, "StepRequest"),
        (wary.StepResponse, "StepResponse"),
    ],
)
def test_a_record_has_the_fields_of_its_message(record, message):
    fields = set(MESSAGES[f"wary.v1.{message}"].DESCRIPTOR.fields_by_name) - {"error"}
    assert {field.name for field in dataclasses.fields(record)} == fields


def test_a_batch_answers_or_refuses_each_step(client, plant):
    client.clone_session("plant", "twin")
    first, missing, bad = client.step_batch(
        [
            wary.StepRequest("plant", 1, np.array([[1], [2]]), setpoint=[0.5, 0]),
            wary.StepRequest("absent", 1, [1, 2]),
            wary.StepRequest("plant", 2, [1, np.nan]),
        ]
    )
    alone = client.attach("twin", deadline=60).step([1, 2], setpoint=[0.5, 0]).reply
    assert_array_equal(first.action, alone.action)
    assert (missing.code, bad.code) == (StatusCode.NOT_FOUND, StatusCode.INVALID_ARGUMENT)
    assert client.step_batch([]) == []


def test_has_the_version_of_the_server():
    version = subprocess.check_output([BIN / "wary-server", "--version"], text=True).split()[-1]
    assert importlib.metadata.version("wary") == version


def test_a_config_comes_back_with_its_defaults(client):
    gain = np.arange(6).reshape(3, 2).T / 10  # Column-major in memory.
    given = Config(
        [Signal("°C", min=np.float32(-2), max=np.int64(6), weight=0), Signal(), Signal()],
        [Signal(max_rate=0.5), Signal(target=0)],
        seed=np.uint64(2**63),
        method="cautious",
        fallback_gain=gain,
    )
    config = client.create_session(given).config
    assert config.states[0] == Signal("°C", scale=2, min=-2, max=6, weight=0, target=0)
    assert [action.target for action in config.actions] == [None, 0]
    assert (config.seed, config.method, config.approximator) == (2**63, "cautious", "linear")
    assert_array_equal(config.fallback_gain, gain)
    assert config.initial_gain is None
    assert client.create_session(config).config.states == config.states


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"initial_gain": [[1], [2]]}, ValueError, r"initial_gain: .*\(2, 1\).*\(1, 2\)"),
        ({"method": "brave"}, ValueError, "method: 'brave' is not one of probabilistic, "),
        ({"states": [Signal(scale="1")]}, TypeError, "states: scale: "),
        ({"states": ["position"]}, TypeError, "states: 'position' is not a Signal"),
        ({"seed": -1}, ValueError, "seed: "),
        ({"states": [Signal(scale=np.nan)]}, wary.Error, "INVALID_ARGUMENT: .*scale"),
    ],
)
def test_a_bad_config_names_its_field(client, change, kind, message):
    with pytest.raises(kind, match=message):
        client.create_session(dataclasses.replace(NoisyPlant.config, **change))
    assert client.list_sessions() == []


def test_lists_every_page_and_deletes(client):
    ids = [f"{i:03}" for i in range(102)]
    for session_id in ids:
        client.create_session(NoisyPlant.config, session_id)
    client.delete_session("000")
    assert [session.session_id for session in client.list_sessions()] == ids[1:]
    error = refusal(client.get_session, "000")
    assert error.code is StatusCode.NOT_FOUND
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.usefixtures("plant")
def test_updates(client):
    change = wary.SignalChange("speed", weight=0)
    config = client.update_session("plant", mode="frozen", signals=[change], action_cost=3).config
    assert (config.mode, [state.weight for state in config.states]) == ("frozen", [1, 0])
    assert_array_equal(config.action_cost, [[3]])


def test_evaluates_arrays_of_any_shape(client, plant):
    plant.drive(client.attach("plant", deadline=60), 300)
    grid = np.linspace(-0.2, 0.3, 24).reshape(3, 4, 2)
    many = client.evaluate("plant", grid, full_covariances=True)
    one = client.evaluate("plant", grid[2, 1])
    assert (many.action.shape, many.noise_covariance.shape) == ((3, 4, 1), (3, 4, 2, 2))
    assert_array_equal(many.costate[2, 1], one.costate)
    assert many.status[2, 1] == one.status
    assert one.noise_covariance is None
    pushed = client.evaluate("plant", grid, [0.2]).predicted_state
    assert_allclose(pushed, grid @ plant.a.T + plant.b @ [0.2], atol=0.15)


def dithered_log(plant, rows):
    states, actions = [], []
    for dither in np.random.default_rng(2).normal(0, 0.5, rows):
        states.append(plant.state)
        actions.append(dither - plant.state.sum())
        plant.apply([actions[-1]])
    return np.array(states), np.array(actions)


def test_trains_on_arrays(client, plant, monkeypatch):
    monkeypatch.setattr("wary._log.CHUNK_BYTES", 10_000)
    states, actions = dithered_log(plant, 1500)
    client.clone_session("plant", "reversed")
    model = client.train("plant", states, actions[:-1]).report.model
    assert_allclose(model.state_matrix, plant.a, atol=0.05)
    assert_allclose(model.action_matrix, plant.b, atol=0.05)

    # Pairs of rows in reverse order make sense only with their flags.
    order = np.arange(1500).reshape(-1, 2)[::-1].ravel()
    session = client.train("reversed", states[order], actions[order], episode_start=order % 2 == 0)
    assert_allclose(session.report.model.state_matrix, plant.a, atol=0.05)


def test_a_bad_log_changes_nothing(client, plant):
    states, actions = dithered_log(plant, 20)
    before = client.export_session("plant")
    with pytest.raises(ValueError, match=r"states has shape \(2, 20\), but it must be \(rows, 2\)"):
        client.train("plant", states.T, actions)
    with pytest.raises(ValueError, match="actions has 10 rows, but it must have 20 or 19"):
        client.train("plant", states, actions[:10])
    with pytest.raises(ValueError, match="terminal must hold one True or False for each"):
        client.train("plant", states, actions, terminal=[4, 9])
    states[-1, 0] = np.nan
    assert refusal(client.train, "plant", states, actions).code is StatusCode.INVALID_ARGUMENT
    assert client.export_session("plant") == before


def test_copies_continue_bit_for_bit(client):
    client.create_session(Config([Signal()] * 32, [Signal()] * 16), "big")
    states = np.random.default_rng(1).normal(size=(4, 32))
    with client.attach("big", deadline=60) as loop:
        for state in states[1:]:
            loop.step(state)
    snapshot = client.export_session("big")
    assert len(snapshot) > 2**20, "it should take several chunks"
    copies = [client.import_session(snapshot).session_id, client.clone_session("big").session_id]
    first, *others = (client.attach(i, deadline=60).step(states[0]).reply for i in ["big", *copies])
    for other in others:
        assert_array_equal(other.action, first.action)
    assert refusal(client.import_session, snapshot[:-1]).code is StatusCode.DATA_LOSS


def test_a_silent_or_absent_server_is_named(server, monkeypatch):
    monkeypatch.setenv("WARY_SERVER", server.address)
    wary.Client().check_health()
    server.pause()
    assert refusal(wary.Client(timeout=0.1).check_health).code is StatusCode.DEADLINE_EXCEEDED
    server.kill()
    error = refusal(wary.Client().list_sessions)
    assert error.code is StatusCode.UNAVAILABLE
    assert error.message.startswith(f"server {server.address}: ")


def test_needs_the_token(start_server, tmp_path, monkeypatch):
    token = tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbfa-long-enough-test-token\r\n")
    address = start_server(f"--token_file={token}").address
    assert refusal(wary.Client(address).list_sessions).code is StatusCode.UNAUTHENTICATED
    client = wary.Client(address, token_file=token)
    client.create_session(NoisyPlant.config, "plant")
    assert client.attach("plant", deadline=60).step([0, 0]).error is None
    monkeypatch.setenv("WARY_TOKEN", "a-long-enough-test-token")
    assert len(wary.Client(address).list_sessions()) == 1


def test_speaks_tls_with_a_client_certificate(start_server, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    flags = f"--tls_cert={cert}", f"--tls_key={key}", f"--tls_client_ca={cert}"
    address = start_server(*flags).address
    assert wary.Client(address, tls_ca=cert, tls_cert=cert, tls_key=key).list_sessions() == []
    for options in {}, {"tls": True}, {"tls_ca": cert}:
        assert refusal(wary.Client(address, **options).list_sessions).code is StatusCode.UNAVAILABLE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"token_file": "words"}, "words must hold one token"),
        ({"token_file": "long"}, "long is longer than the limit of 4096 bytes"),
        ({"tls_ca": "words"}, "words is not a PEM file"),
        ({"tls_cert": "words"}, "must be given together"),
        ({"timeout": np.nan}, "timeout is nan"),
    ],
)
def test_refuses_bad_options(server, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words").write_text("two words")
    (tmp_path / "long").write_text("x" * 5000)
    with pytest.raises(ValueError, match=message):
        wary.Client(server.address, **options)
