"""Disturbances from tags, here the temperature of the oven's room, and limits."""

import csv
import dataclasses
import subprocess

import numpy as np
import pytest
from conftest import BIN

import wary
from bridge import rig
from bridge.counterparts import PATIENCE
from bridge.rig import on
from wary.bridge.outputs import Status

CONFIG = dataclasses.replace(rig.CONFIG, disturbances=[wary.Signal("room", scale=15)])


def settings(server, plc, period=PATIENCE):
    file = rig.settings(server, plc, period) | {"log": "oven.csv"}
    file["signals"]["room"] = plc.tags()["room"]
    return file


def watch(run, steps):
    """Returns the room's temperatures. The oven follows them with a gain of 1."""
    rooms = np.repeat(np.random.default_rng(3).integers(270, 330, steps // 10), 10).tolist()
    for room in rooms:
        run.oven.kelvin += 0.02 * (room - 300)
        run.period(room=room)
    return rooms


def logged(folder):
    with (folder / "oven.csv").open() as log:
        return [float(row["room"]) if row["room"] else None for row in csv.DictReader(log)]


@on()
def test_a_disturbance_is_read_and_logged_and_a_bad_one_is_missing(
    server, client, plc, tmp_path, monkeypatch
):
    client.create_session(dataclasses.replace(CONFIG, mode="control"), "oven")
    with rig.linked(tmp_path, settings(server, plc)) as plan:
        run, wait = rig.Lockstep(plan, plc), plan.link.await_values
        [room] = run.loop.wiring.disturbance_tags

        def wait_for_what_is_sent(tags, seconds):
            unsent = room if plc.shown["room"] is None else None
            assert wait([tag for tag in tags if tag is not unsent], seconds)

        monkeypatch.setattr(plan.link, "await_values", wait_for_what_is_sent)
        shown, latest = [295, 296.5, None, None, 290, 291], []
        for value in shown:
            assert "heartbeat" in run.period(room=value)
            latest += client.get_session("oven").report.disturbance.tolist()
    assert latest == pytest.approx([295, 296.5, 296.5, 296.5, 290, 291])
    assert logged(tmp_path)[:5] == shown[:5]


@on("modbus-tcp")
def test_the_session_and_the_log_both_learn_a_disturbance(server, client, plc, tmp_path):
    client.create_session(CONFIG, "oven")
    with rig.linked(tmp_path, settings(server, plc)) as plan:
        run = rig.Lockstep(plan, plc)
        run.period(room=None)
        rooms = watch(run, 600)
    assert logged(tmp_path) == [None, *rooms[:-1]]
    client.create_session(CONFIG, "copy")
    train = [BIN / "wary", "train", f"--server={server.address}", "--session=copy", "oven.csv"]
    subprocess.run(train, cwd=tmp_path, check=True)
    for name in "oven", "copy":
        [[response]] = client.get_session(name).report.disturbance_responses
        assert response.gain == pytest.approx(1, rel=0.3)


@on("modbus-tcp")
@pytest.mark.parametrize("room", [None, 300])
def test_a_dead_or_steady_disturbance_does_not_stop_control(server, client, plc, tmp_path, room):
    client.create_session(CONFIG, "oven")
    with rig.linked(tmp_path, settings(server, plc)) as plan:
        run = rig.Lockstep(plan, plc)
        for value in 300 + np.random.default_rng(3).normal(0, 1, 400):
            run.period(room=value)
        client.update_session("oven", mode="control")
        assert all("heartbeat" in written for written in run.periods(300, room=room))
        assert np.mean(run.errors[-50:]) < 1
        assert "heartbeat" not in run.period(kelvin=None, room=300)


@on("mqtt")
def test_a_slow_disturbance_is_believed_for_its_age(server, client, plc, tmp_path, monkeypatch):
    client.create_session(CONFIG, "oven")
    file = settings(server, plc)
    file["signals"]["room"] = {"address": "in/weather", "max_age_seconds": 900}
    with rig.linked(tmp_path, file) as plan:
        run, clock = rig.Lockstep(plan, plc), rig.time.monotonic
        plc.client.publish("in/weather", 280)
        run.periods(3)
        [room] = run.loop.wiring.disturbance_tags
        monkeypatch.setattr(rig.time, "monotonic", lambda: clock() + 901)
        assert "is stale" in str(plan.link.read([room])[room])
    assert logged(tmp_path) == [280, 280]


@on("modbus-tcp")
def test_check_reads_disturbances_and_names_their_mistakes(server, client, plc, tmp_path):
    client.create_session(CONFIG, "oven")
    file = settings(server, plc)
    room = file["signals"].pop("room")
    for value, tag, code, line in (
        (293, room, 0, "ok     oven: signals.room (input:6) is 293\n"),
        (None, room, 1, "WRONG  oven: signals.room (input:6) is not a finite number"),
        (293, None, 1, "signals lacks the session's room"),
        (293, room | {"safe": 0}, 1, "signals.room.safe is only for an action"),
        (293, room | {"setpoint": "input:9"}, 1, "signals.room.setpoint is only for a state"),
        (293, "holding:0", 1, "would be written over signals.room"),
    ):
        plc.show(room=value)
        signals = file["signals"] | ({"room": tag} if tag else {})
        outcome = rig.run(tmp_path, file | {"signals": signals}, "--check")
        assert (outcome[0], line in outcome[1]) == (code, True), outcome[1]
    assert plc.writes == []


@on("modbus-tcp")
def test_says_that_a_band_overrides_the_setpoint(server, client, plc, tmp_path):
    kelvin = wary.Signal("kelvin", band_min=440, band_max=460)
    client.create_session(dataclasses.replace(rig.CONFIG, states=[kelvin]), "oven")
    code, text = rig.run(tmp_path, rig.settings(server, plc, 1), "--check")
    assert (code, "(holding:4) has no effect while the state has a band" in text) == (0, True)


@on("modbus-tcp")
def test_tells_the_plant_of_a_limit_at_risk_and_goes_on(server, client, plc, tmp_path):
    rig.train(client)
    file = rig.settings(server, plc, PATIENCE) | {"condition": "holding:22"}
    with rig.linked(tmp_path, file) as plan:
        run = rig.Lockstep(plan, plc)
        client.update_session("oven", signals=[wary.SignalChange("kelvin", limit_max=460)])
        run.program.setpoint = 470  # Beyond the limit, which holds.
        assert run.periods(200)[-1]["holding:22"] != 9
        assert 457 < run.oven.kelvin < 460
        client.update_session("oven", signals=[wary.SignalChange("watts", min=1200)])
        last = run.periods(30)[-1]
    assert (last["holding:22"], last["status"]) == (9, Status.CONTROLLING)
    assert last["watts"] == pytest.approx(1200, abs=0.2)
