"""From watch, through the handover, to a setpoint, and through outages, on every protocol."""

import signal
import time

import numpy as np
import pytest

from bridge import rig
from bridge.counterparts import PATIENCE, until
from bridge.rig import CONFIG, RATE, on
from wary.bridge.outputs import Status

WATCH_STEPS, CONTROL_STEPS = 300, 150


@on()
def test_controls_as_well_as_a_program_that_calls_the_server(server, client, plc, tmp_path):
    client.create_session(CONFIG, "oven")
    with rig.linked(tmp_path, rig.settings(server, plc, PATIENCE)) as plan:
        run = rig.Lockstep(plan, plc)
        watched = []
        while len(watched) < WATCH_STEPS or client.get_session("oven").report.status != "nominal":
            assert len(watched) < 4 * WATCH_STEPS
            assert run.period().keys() == {"dither", "status"}
            watched.append(run.program.watts)
        assert {round(dither) for dither in plc.written("dither")} == {-200, 200}

        client.update_session("oven", mode="control")
        run.program.setpoint = 470
        first, *_ = run.periods(CONTROL_STEPS)
    assert first == pytest.approx(
        {"watts": watched[-1], "heartbeat": 1, "dither": 0, "status": 1}, abs=0.1
    )
    assert plc.written("heartbeat") == list(range(1, CONTROL_STEPS + 1))
    direct = rig.error_over_grpc(client, rig.practice_heat(), watched, CONTROL_STEPS)
    ratio = np.mean(run.errors[len(watched) :]) / direct
    print(f"Error over that of gRPC: {ratio:.3f}")
    assert ratio < 1.2
    assert np.mean(run.errors[-50:]) < 1


def ride_out_kills(server, client, plc, folder, *, timed):
    """Returns the seconds from each one's return to control."""
    rig.train(client)
    period = 0.1
    file = rig.settings(server, plc, period, safe=0)
    seconds = {}

    def await_control(name):
        start, mark = time.monotonic(), len(plc.writes)
        until(lambda: plc.written("heartbeat", mark))
        seconds[name] = time.monotonic() - start
        until(lambda: len(plc.written("heartbeat", mark)) > 5)

    def actions(mark):
        """Each since then, with what it may start from: the one before, or a recent read-back."""
        last = 1000
        for i, (moment, name, watts) in enumerate(plc.writes[:]):
            if name == "watts":
                recent = [power for when, power, _ in live.history if 0 < moment - when < 5]
                if i >= mark:
                    yield watts, [last, *recent]
                last = watts

    def await_only_a_retreat(status):
        """After a period that has ended in that status, each action is a step to the safe one."""
        mark = len(plc.writes)
        until(lambda: status in plc.written("status", mark))
        mark = len(plc.writes)
        until(lambda: len(plc.written("status", mark)) > 8 and plc.inputs["watts"] == 0)
        for watts, starts in actions(mark):
            assert min(abs(watts - max(start - RATE, 0)) for start in starts) < 0.2
        assert not plc.written("heartbeat", mark)

    def restart_plant(live, sensor_works):
        with live.lock:
            live.connected, live.sensor_works = False, sensor_works
            plc.kill()
        live.steps(8)
        if not sensor_works:
            plc.shown["kelvin"] = None
        plc.start()
        live.connected = True

    with rig.Live(plc, period) as live:
        with rig.running(folder, file) as bridge:
            await_control("start")

            restart_plant(live, sensor_works=False)
            await_only_a_retreat(Status.NO_READING)  # Nothing was kept to be sent later.
            live.sensor_works = True
            await_control("sensor")

            if timed:
                restart_plant(live, sensor_works=True)
                await_control("plant")

            server.kill()
            await_only_a_retreat(Status.NO_ANSWER)
            server.start()
            await_control("server")

        live.steps(8)
        with rig.running(folder, file) as bridge:
            await_control("bridge")
            bridge.send_signal(signal.SIGTERM)
            assert bridge.wait(PATIENCE) == 0
        until(lambda: plc.inputs["watts"] == plc.inputs["status"] == 0)

    for watts, starts in actions(0):
        assert 0 <= watts <= 2000
        assert min(abs(watts - start) for start in starts) < RATE + 0.2
    return seconds


@on()
def test_rides_out_kills(server, client, plc, tmp_path):
    ride_out_kills(server, client, plc, tmp_path, timed=False)


@on()
def test_endure_kills(server, client, plc, tmp_path):
    seconds = ride_out_kills(server, client, plc, tmp_path, timed=True)
    print("Seconds to control:", ", ".join(f"{k} {v:.2f}" for k, v in seconds.items()))
    assert max(seconds.values()) < 3


@on()
def test_endure_commissioning_by_the_clock(server, client, plc, tmp_path):
    client.create_session(CONFIG, "oven")
    with rig.running(tmp_path, rig.settings(server, plc, 0.1)):
        until(lambda: plc.written("status"))
        time.sleep(0.05)  # A plant that stepped just as it is read would have an uneven delay.
        with rig.Live(plc, 0.1) as live:
            live.steps(WATCH_STEPS)
            until(lambda: client.get_session("oven").report.status == "nominal")
            with live.lock:
                watched = [watts for _, watts, _ in live.history]
                client.update_session("oven", mode="control")
                live.program.setpoint = 470
            errors = [error for _, _, error in live.steps(CONTROL_STEPS)]
    ratio = np.mean(errors) / rig.error_over_grpc(
        client, rig.practice_heat(), watched, CONTROL_STEPS
    )
    print(f"Error over that of gRPC: {ratio:.3f}")
    assert ratio < 1.2
