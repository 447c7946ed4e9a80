"""What a loop may write, and when. The rules are the same on every protocol, so one will do."""

import csv
import dataclasses
import itertools
import subprocess
from unittest import mock

import numpy as np
import pytest
from conftest import BIN
from grpc import StatusCode

import wary
from bridge import rig
from bridge.counterparts import PATIENCE
from bridge.rig import CONFIG, RATE, on
from wary.bridge.loop import TakenOverError
from wary.bridge.outputs import Status
from wary.bridge.settings import SetupError

pytestmark = on("modbus-tcp")


@pytest.fixture
def run(server, client, plc, tmp_path):
    """A loop that is controlling, with a safe action of 0."""
    rig.train(client)
    with rig.linked(tmp_path, rig.settings(server, plc, PATIENCE, safe=0)) as plan:
        run = rig.Lockstep(plan, plc)
        run.periods(20)
        assert run.status is Status.CONTROLLING
        yield run


def actions(periods):
    return [period.get("watts") for period in periods]


def change_replies(monkeypatch, **fields):
    read = wary._convert.read_step
    monkeypatch.setattr(
        wary._convert, "read_step", lambda reply: dataclasses.replace(read(reply), **fields)
    )


def test_watch_mode_takes_the_plant_back_at_once(run, client):
    client.update_session("oven", mode="watch")
    for written in run.periods(10):
        assert written.keys() == {"dither", "status"}
        assert written["status"] == Status.WATCHING
    run.loop.stop()
    assert not run.loop.leave(at_once=True)
    run.plc.tell()
    assert run.plc.inputs["dither"] == run.plc.inputs["status"] == 0
    assert run.plc.inputs["watts"] > 0


@pytest.mark.parametrize("mode", ["control", "frozen", "watch"])
def test_writes_nothing_that_moves_the_plant_in_manual(run, client, mode):
    client.update_session("oven", mode=mode)
    run.manual = 700
    for written in [*run.periods(5), *run.periods(5, kelvin=None)]:
        assert written == {"dither": 0, "status": Status.MANUAL}
    run.loop.stop()
    assert not run.loop.leave(at_once=True)
    assert client.get_session("oven").config.mode == mode


def test_comes_back_from_manual_without_a_bump(run):
    run.manual = 700
    run.periods(100)
    run.manual = None
    first, *later = actions(run.periods(150))
    assert first == pytest.approx(700, abs=0.1)
    assert np.abs(np.diff([first, *later])).max() <= RATE + 0.1
    assert np.mean(run.errors[-30:]) < 1


@pytest.mark.parametrize("mode", ["control", "frozen"])
def test_a_session_without_memory_fades_in(server, client, plc, tmp_path, mode):
    """Its policy would go straight to above 1,000 W."""
    config = wary.Config(CONFIG.states, [wary.Signal("watts", min=0, max=2000, scale=200)])
    random = np.random.default_rng(1)

    def heat(kelvin, watts):
        return 450 + 0.5 * (kelvin - 450) + 0.01 * (watts - 1000) + random.normal(0, 0.1)

    watts = random.uniform(800, 1200, 500)
    kelvin = list(itertools.accumulate(watts, heat, initial=450))
    client.create_session(config, "oven")
    assert client.train("oven", kelvin, watts).report.memory is None
    client.update_session("oven", mode=mode)
    assert client.evaluate("oven", [440]).action[0] > 1050
    with rig.linked(tmp_path, rig.settings(server, plc, PATIENCE)) as plan:
        run = rig.Lockstep(plan, plc)
        reading, written = 440, []
        for step in range(100):
            run.manual = 500 if step < 20 else None
            written.append(run.period(kelvin=reading).get("watts"))
            assert client.get_session("oven").config.mode == mode
            reading = heat(reading, run.program.watts)
    assert written[19:21] == [None, pytest.approx(500, abs=0.1)]
    assert np.abs(np.diff(written[20:25])).max() < 300
    assert np.mean(written[-20:]) == pytest.approx(1000, abs=100)


def test_holds_through_a_lost_reading_and_retreats_from_a_lost_sensor(run):
    last = run.plc.inputs["watts"]
    periods = run.periods(8, kelvin=None)
    assert not any("heartbeat" in written for written in periods)
    assert {written["status"] for written in periods} == {Status.NO_READING}
    ramp = [pytest.approx(max(last - i * RATE, 0), abs=0.1) for i in (1, 2, 3)]
    assert actions(periods) == [None, None, *ramp, None, None, None]

    applied = run.program.watts  # The PLC has taken over.
    assert run.period()["watts"] == pytest.approx(applied, abs=0.1)
    assert run.status is Status.CONTROLLING


def test_a_stuck_sensor_stops_the_heartbeat(run):
    run.periods(200)  # The session must have seen it move.
    run.program.setpoint = 470
    *_, last = run.periods(20, kelvin=450)
    assert last == {"dither": 0, "status": Status.NO_READING}
    assert run.plc.inputs["watts"] == 0


def test_without_a_safe_action_it_writes_no_action_while_the_server_is_away(
    server, client, plc, tmp_path
):
    rig.train(client)
    with rig.linked(tmp_path, rig.settings(server, plc, 0.2)) as plan:
        run = rig.Lockstep(plan, plc)
        while run.period().get("heartbeat") is None:
            pass
        server.kill()
        assert not any(written.keys() & {"watts", "heartbeat"} for written in run.periods(5))
        assert run.status is Status.NO_ANSWER
        assert not run.loop.leave(at_once=True)


@pytest.mark.parametrize("read_back", [None, 32767])
def test_does_not_take_over_blind(run, read_back):
    run.manual = 700
    run.period()
    run.manual = None
    assert run.period(applied=read_back) == {"dither": 0, "status": Status.NO_READING}
    assert "watts" in run.period()
    assert "watts" in run.period(applied=read_back)  # Now it knows what it wrote.
    run.periods(8, kelvin=None)
    assert "heartbeat" not in run.period(applied=read_back)  # But the PLC may have stepped in.


def test_learns_from_what_was_applied(run):
    """The rate counts from it."""
    assert run.period(applied=100)["watts"] <= 100 + RATE + 0.1


def test_takes_setpoints_and_passes_over_impossible_ones(run, client):
    def target():
        return client.get_session("oven").config.states[0].target

    run.period(setpoint=460)
    assert target() == 460
    for setpoint in None, 1e20:
        assert "heartbeat" in run.period(setpoint=setpoint)
        assert target() == 460
    client.update_session("oven", signals=[wary.SignalChange("kelvin", target=455)])
    run.periods(2, setpoint=None)
    assert target() == 455


def test_follows_new_limits_and_rounds_into_them(run, client):
    client.update_session("oven", signals=[wary.SignalChange("watts", min=300.03, max=1100.06)])
    run.program.setpoint = 500
    assert 1099.9 < max(actions(run.periods(20))) <= 1100.06
    run.loop.stop()
    while run.loop.leave(at_once=False):
        pass
    run.plc.tell()
    assert 300.03 <= run.plc.inputs["watts"] < 300.2


@pytest.mark.parametrize("at_once", [False, True])
def test_leaves_the_safe_action(run, at_once):
    mark, last = len(run.plc.writes), run.plc.inputs["watts"]
    run.plc.show(applied=last)
    run.loop.stop()
    while run.loop.leave(at_once=at_once):
        pass
    run.plc.tell()
    ramp = [] if at_once else list(np.arange(last - RATE, 0, -RATE))
    assert run.plc.written("watts", mark) == pytest.approx([*ramp, 0], abs=0.1)
    assert not run.plc.written("heartbeat", mark)


def begin_to_leave(run):
    """Returns how many writes there have been, of which the last is the ramp's first."""
    run.plc.show(applied=run.plc.inputs["watts"])
    run.loop.stop()
    assert run.loop.leave(at_once=False)
    run.plc.tell()
    return len(run.plc.writes)


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("by", ["switch", "mode"])
def test_the_ramp_on_exit_ends_when_the_plant_is_taken_back(run, client, by, at_once):
    mark = begin_to_leave(run)
    run.plc.show(auto=0) if by == "switch" else client.update_session("oven", mode="watch")
    assert not run.loop.leave(at_once=at_once)
    run.plc.show(auto=1)
    client.update_session("oven", mode="control")
    assert not run.loop.leave(at_once=at_once)
    run.plc.tell()
    assert run.plc.writes[mark:] == []


def test_the_ramp_on_exit_yields_to_the_next_bridge(run, client):
    mark = begin_to_leave(run)
    with client.attach("oven") as other:
        assert not other.step(450).error
    with pytest.raises(TakenOverError):
        run.loop.leave(at_once=False)
    run.plc.tell()
    assert run.plc.writes[mark:] == []


def test_the_ramp_on_exit_follows_new_limits(run, client):
    mark = begin_to_leave(run)
    client.update_session("oven", signals=[wary.SignalChange("watts", min=300)])
    while run.loop.leave(at_once=False):
        pass
    run.plc.tell()
    assert min(run.plc.written("watts", mark)) == pytest.approx(300.05, abs=0.05)


def test_the_ramp_on_exit_waits_only_once_for_a_server_that_hangs(run, monkeypatch):
    calls = mock.Mock(side_effect=wary.Error(StatusCode.DEADLINE_EXCEEDED, "silent"))
    monkeypatch.setattr(run.loop.plan.client, "_call", calls)
    begin_to_leave(run)
    while run.loop.leave(at_once=False):
        pass
    run.plc.tell()
    assert (run.plc.inputs["watts"], calls.call_count) == (0, 1)


@pytest.mark.parametrize("answered", [True, False])
def test_sees_a_switch_that_moved_while_the_server_was_slow(run, monkeypatch, answered):
    step = wary.ControlLoop.step

    def step_slowly(loop, readings, **options):
        run.plc.show(auto=0)
        rig.time.sleep(0.03)
        return step(loop, readings if answered else [1, 2], **options)

    if not answered:
        run.periods(2, kelvin=None)  # The safe action is due in the next.
    monkeypatch.setattr(wary.ControlLoop, "step", step_slowly)
    assert run.period().keys() == {"dither", "status"}


def test_a_graver_condition_does_not_hide_a_stuck_sensor(run, monkeypatch, caplog):
    run.periods(200)
    change_replies(monkeypatch, status="plant_changed")
    assert "heartbeat" in run.period()
    assert "oven: its status is plant changed" in caplog.text
    run.program.setpoint = 470
    assert run.periods(20, kelvin=450)[-1] == {"dither": 0, "status": Status.NO_READING}


def test_asks_for_the_config_only_when_it_has_changed(run, client, monkeypatch):
    calls = mock.Mock(wraps=run.loop.plan.client._call)
    monkeypatch.setattr(run.loop.plan.client, "_call", calls)
    run.periods(5)
    assert calls.call_count == 0
    client.update_session("oven", signals=[wary.SignalChange("watts", max=1900)])
    run.periods(5)
    assert calls.call_count == 1


def test_writes_no_action_if_the_server_does_not_say_its_mode(run, monkeypatch):
    change_replies(monkeypatch, mode=None)
    mark = len(run.plc.writes)
    with pytest.raises(SetupError, match="upgrade wary-server"):
        run.period()
    run.plc.tell()
    assert run.plc.writes[mark:] == []


def test_leaves_no_safe_action_in_watch_mode_while_steps_are_refused(run, client, monkeypatch):
    step = wary.ControlLoop.step
    monkeypatch.setattr(wary.ControlLoop, "step", lambda loop, *_, **__: step(loop, [1, 2]))
    client.update_session("oven", mode="watch")
    assert actions(run.periods(5)) == [None] * 5
    assert run.status is Status.NO_ANSWER


def test_reports_an_overrun_as_a_gap(run, client):
    sequence = client.get_session("oven").sequence
    run.period()
    run.period(lost=1)
    assert client.get_session("oven").sequence == sequence + 3


def test_writes_no_action_that_has_outlived_its_period(run, client, monkeypatch):
    ask, clock = wary.ControlLoop.step, rig.time.monotonic

    def ask_slowly(*arguments, **options):
        command = ask(*arguments, **options)
        monkeypatch.setattr(rig.time, "monotonic", lambda: clock() + 1.1 * PATIENCE)
        return command

    monkeypatch.setattr(wary.ControlLoop, "step", ask_slowly)
    assert run.period() == {"dither": 0, "status": Status.NOT_WRITTEN}


def test_leaves_the_plant_alone_once_another_program_has_the_session(run, client):
    mark = len(run.plc.writes)
    with client.attach("oven") as other:
        assert not other.step(450).error
        with pytest.raises(TakenOverError):
            run.period()
    run.plc.tell()
    assert run.plc.writes[mark:] == []


def test_does_not_drive_a_session_that_was_replaced_by_another_kind(run, client):
    client.delete_session("oven")
    client.create_session(wary.Config(CONFIG.states, [wary.Signal("litres")]), "oven")
    assert not any("heartbeat" in written for written in run.periods(5))
    assert run.status is Status.NO_ANSWER


def test_dither_keeps_within_the_limits_and_the_rate(server, client, plc, tmp_path):
    watts = wary.Signal("watts", min=0, max=1100, scale=200, max_rate=50)
    client.create_session(dataclasses.replace(CONFIG, actions=[watts]), "oven")
    with rig.linked(tmp_path, rig.settings(server, plc, PATIENCE)) as plan:
        run = rig.Lockstep(plan, plc)
        for _ in range(150):
            run.period(applied=1000 + plc.inputs.get("dither", 0))
    dither = plc.written("dither")
    assert (min(dither), max(dither)) == pytest.approx((-200, 100), abs=0.1)
    assert np.abs(np.diff(dither)).max() < 50.2


def test_keeps_several_signals_apart(server, client, plc, tmp_path):
    """The file has them in another order than the session."""
    states = [wary.Signal("a", target=10), wary.Signal("b", target=20)]
    actions = [wary.Signal("u", min=100, max=200), wary.Signal("v", min=300, max=400)]
    client.create_session(wary.Config(states, actions), "oven")
    file = rig.settings(server, plc, PATIENCE) | {"condition": "holding:22", "log": "log.csv"}
    file["signals"] = {
        "v": {"address": "holding:21", "safe": 333},
        "b": {"address": "input:21", "setpoint": "input:22", "valid": [0, 99]},
        "u": "holding:20",
        "a": "input:20",
    }
    plc.tell("input:20 11", "input:21 999", "input:22 25", "holding:20 150", "holding:21 350")
    with rig.linked(tmp_path, file) as plan:
        run = rig.Lockstep(plan, plc)
        first, second = run.periods(2)
        run.loop.stop()
        plc.tell()
        mark = len(plc.writes)
        assert not run.loop.leave(at_once=False)
        plc.tell()
    assert (first["holding:20"], first["holding:21"], first["heartbeat"]) == (150, 350, 1)
    assert 100 <= second["holding:20"] <= 200 < 300 <= second["holding:21"] <= 400
    assert first["holding:22"] in (2, 7)  # Learning, or a sensor fault.
    assert [write[1:] for write in plc.writes[mark:]] == [("holding:21", 333)]
    assert [state.target for state in client.get_session("oven").config.states] == [10, 25]
    header, row = (tmp_path / "log.csv").read_text().splitlines()
    assert (header, row.split(",")[2:]) == ("time,episode,a,b,u,v", ["11.0", "", "150.0", "350.0"])


def test_its_log_trains_another_session(server, client, plc, tmp_path):
    client.create_session(CONFIG, "oven")
    file = rig.settings(server, plc, PATIENCE) | {"log": "oven.csv"}
    with rig.linked(tmp_path, file) as plan:
        run = rig.Lockstep(plan, plc)
        rows = []
        for step in range(400):
            reading = None if step == 100 else round(run.reading, 2)
            run.period(kelvin=reading, lost=int(step == 200))
            rows.append((reading, None if step == 199 else run.program.watts))
    with (tmp_path / "oven.csv").open() as log:
        logged = [(row["kelvin"], row["watts"]) for row in csv.DictReader(log)]
    numbers = [[float(cell or "nan") for cell in row] for row in logged]
    np.testing.assert_allclose(numbers, np.array(rows[:-1], dtype=float), atol=1e-3)

    client.create_session(CONFIG, "copy")
    train = [BIN / "wary", "train", f"--server={server.address}", "--session=copy", "oven.csv"]
    subprocess.run(train, cwd=tmp_path, check=True)
    gain = client.get_session("copy").report.responses[0][0].gain
    assert gain == pytest.approx(0.003 / 0.02, rel=0.3)
