import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from conftest import NoisyPlant
from grpc import StatusCode
from network import Relay
from numpy.testing import assert_array_equal

import wary
from wary import Config, Signal, _watchdog

PATIENT = 60
VALVE = Config([Signal("level", min=-5, max=5)], [Signal("valve", min=1, max=9, max_rate=2)])


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_lost_message_changes_no_action(server, client, plant, lost):
    relay = Relay(server)
    client.create_session(NoisyPlant.config, "undisturbed")
    undisturbed = client.attach("undisturbed", deadline=PATIENT)
    loop = wary.Client(relay.address).attach("plant", deadline=PATIENT)
    for step in range(40):
        if step in (10, 25):
            relay.lose = lost
        setpoint = [0.1, 0] if step == 5 else None
        action = loop.step(plant.state, setpoint=setpoint).reply.action
        assert_array_equal(action, undisturbed.step(plant.state, setpoint=setpoint).action)
        plant.apply(action)
    assert relay.connections == 3
    assert client.get_session("plant").report.steps == 40


def test_a_crash_does_not_revert_the_setpoint(server, client, plant):
    loop = client.attach("plant", deadline=PATIENT)
    plant.drive(loop, 5)
    loop.step(plant.state, setpoint=[0.25, 0])
    server.kill()
    restart = threading.Timer(0.1, server.start)
    restart.start()
    assert loop.step(plant.state).error is None
    restart.join()
    assert client.get_session("plant").config.states[0].target == 0.25


def test_ramps_to_the_safe_action_and_back(server, client, caplog):
    client.create_session(VALVE, "valve")
    loop = client.attach("valve", deadline=0.05, safe_action=1)
    server.pause()
    commands = [loop.step(0, applied_action=8), *(loop.step(0) for _ in range(4))]
    assert [command.action[0] for command in commands] == [6, 4, 2, 1, 1]
    assert {command.error.code for command in commands} == {StatusCode.DEADLINE_EXCEEDED}
    assert len(caplog.records) == 1
    with pytest.raises(wary.Error, match="did not answer in time"):
        _ = commands[0].reply

    server.resume()
    answers = (loop.step(0) for _ in range(20 * PATIENT))
    assert next(command for command in answers if not command.error).action[0] <= 1 + 2


def test_each_loop_of_a_client_keeps_its_own_deadline(server, client):
    client.create_session(VALVE, "patient")
    client.create_session(VALVE, "hasty")
    patient, hasty = client.attach("patient", deadline=1e9), client.attach("hasty", deadline=0.05)
    assert patient.step(0).error is None
    server.pause()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(patient.step, 0)
        codes = {hasty.step(0).error.code for _ in range(3)}
        server.resume()
    assert (codes, waiting.result().error) == ({StatusCode.DEADLINE_EXCEEDED}, None)


def test_the_watchdog_ends_when_idle_and_comes_back(monkeypatch):
    monkeypatch.setattr(_watchdog, "_IDLE_SECONDS", 0.01)
    watchdog, others = _watchdog.Watchdog(), set(threading.enumerate())
    for _ in range(2):
        prompt, late = mock.Mock(), mock.Mock()
        watchdog.watch(prompt, time.monotonic() + PATIENT)
        [thread] = set(threading.enumerate()) - others
        watchdog.watch(late, time.monotonic() + 0.01)
        assert watchdog.release(prompt)
        thread.join(PATIENT)
        assert not thread.is_alive()
        assert (prompt.cancel.called, late.cancel.called) == (False, True)
        assert not watchdog.release(late)


def test_a_refused_step_holds_the_last_command(client):
    client.create_session(VALVE, "valve")
    loop = client.attach("valve", deadline=PATIENT)
    assert loop.step([0, 0]).action == [1]  # There is no last command, and 0 is out of bounds.
    command = loop.step(0.5)
    last = command.action.copy()
    command.action[:] = 100  # The caller's array is the caller's.
    refused = loop.step(np.nan)
    assert refused.error.code is StatusCode.INVALID_ARGUMENT
    assert refused.action == last
    assert loop.step(0.5).error is None


def test_drops_a_refused_setpoint_but_not_one_beside_a_bad_reading(client):
    client.create_session(VALVE, "valve")
    loop = client.attach("valve", deadline=PATIENT)
    assert loop.step(np.nan, setpoint=2).error
    assert loop.step(0).error is None
    assert "setpoint" in loop.step(0, setpoint=99).error.message
    assert loop.step(0).error is None
    assert client.get_session("valve").config.states[0].target == 2


def test_a_displaced_loop_stays_aborted(client, plant):
    old = client.attach("plant", deadline=PATIENT, safe_action=0)
    new = client.attach("plant", deadline=PATIENT)
    plant.drive(old, 50)
    plant.drive(new, 1)
    new.close()
    for _ in range(2):
        command = old.step(plant.state)
        assert (command.error.code, command.action) == (StatusCode.ABORTED, [0])


def test_passes_on_gaps_and_covariances(client, plant):
    loop = client.attach("plant", deadline=PATIENT)
    assert loop.step(plant.state.reshape(2, 1)).reply.noise_covariance is None
    reply = loop.step((0, 0), after_gap=np.True_, full_covariances=True).reply
    assert (reply.sequence, reply.status, reply.data_fault) == (3, "learning", "none")
    assert reply.mode == "control"
    assert np.allclose(np.diag(reply.noise_covariance), reply.noise_stddev**2)


@pytest.mark.usefixtures("plant")
def test_an_interrupted_step_leaves_no_stale_reply(server, client):
    loop = client.attach("plant", deadline=PATIENT)
    loop.step([0, 0])
    server.pause()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        loop.step([0, 0])
    server.resume()
    assert loop.step([0, 0]).reply.sequence == 3


@pytest.mark.usefixtures("plant")
def test_a_program_exits_quietly_with_its_loop_open(server):
    program = f"import wary; loop = wary.Client('{server.address}').attach('plant', deadline=60)\n"
    program += "print(loop.step([0, 0]).error)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=PATIENT)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"None\n", b"")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"safe_action": [1, 1]}, "must have 1 finite values"),
        ({"safe_action": np.nan}, "must have 1 finite values"),
        ({"safe_action": 0}, r"safe_action\[0\] is 0, but"),
        ({"deadline": 0}, "deadline is 0, but"),
    ],
)
def test_refuses_bad_options(client, options, message):
    client.create_session(VALVE, "valve")
    with pytest.raises(ValueError, match=message):
        client.attach("valve", **options)
