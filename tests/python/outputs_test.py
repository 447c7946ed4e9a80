"""A plant that is known only by one noisy, late reading, through the client and the command."""

import dataclasses
import json
import math
import re
import runpy
import subprocess
import time

import numpy as np
import pytest
from conftest import BIN, ROOT, Server
from grpc import StatusCode
from numpy.testing import assert_allclose, assert_array_equal
from pipe import CONFIG, Pipe, command, embedded, learned, scrape

import wary
from wary import SignalChange

POLICY = runpy.run_path(str(ROOT / "docs/examples/policy.py"))


def test_the_report_gives_the_response_in_steps_and_seconds(server, client):
    learned(client)
    report = client.get_session("pipe").report
    assert (report.model_kind, report.policy_kind) == ("memory", "regulator")
    [[response]] = report.responses
    assert response.gain == pytest.approx(1.5, rel=0.1)
    assert response.dead_steps == pytest.approx(8, abs=2)
    assert response.settling_steps == pytest.approx(8 + 3 * 15, rel=0.3)
    assert response.dead_seconds == 2 * response.dead_steps
    assert response.settling_seconds == 2 * response.settling_steps
    size = report.memory.filter.size
    assert report.memory.filter.transition.shape == (size, size)
    assert report.memory.memory_gain.shape == report.memory.effect.shape == (1, size)

    shown = command(server, "sessions", "show", "pipe")
    assert re.search(r"Model +memory\nPolicy +regulator\nPeriod +2 s", shown)
    cells = f"{response.dead_seconds:g} s +{response.gain:.3g} +{response.settling_seconds:g} s"
    assert re.search(f"valve +level +{cells}", shown)


def test_a_forecast_follows_the_plant_and_changes_nothing(server, client):
    pipe, loop = learned(client)
    [reply] = pipe.drive(loop, 1)
    assert_allclose(
        client.forecast("pipe", 1, reply.action).predicted_state[0], reply.predicted_state
    )
    before = client.export_session("pipe")
    plan = [45] * 10 + [37]
    forecast = client.forecast("pipe", 60, plan)
    assert client.forecast("pipe", 2000).predicted_state[-1] == pytest.approx(50, abs=0.2)
    assert client.export_session("pipe") == before
    assert forecast.sequence == 1201
    assert_array_equal(forecast.action[:, 0], plan + [37] * 49)

    pipe._pipe[-1] = plan[0]  # Row 0 takes the place of the last reply's action.
    levels = [pipe.level]
    for action in forecast.action[1:]:
        pipe.apply(action)
        levels.append(pipe.level)
    inside = (forecast.predicted_lower[:, 0] < levels) & (levels < forecast.predicted_upper[:, 0])
    assert inside.mean() >= 0.85
    assert_allclose(forecast.predicted_state[:, 0], levels, atol=0.1 * np.ptp(levels))

    words = "sessions", "forecast", "pipe", "--steps=60", "--actions=" + ",".join(map(str, plan))
    printed = json.loads(command(server, *words, "--json"))
    assert_array_equal(printed["predicted_upper"], forecast.predicted_upper[:, 0])
    last = command(server, *words).splitlines()[-1].split()
    assert last[:3] == ["120", "s", "37"]
    assert float(last[3]) == pytest.approx(forecast.predicted_state[-1, 0])


def test_a_forecast_that_cannot_be_made_names_the_cause(client):
    client.create_session(CONFIG, "pipe")
    with pytest.raises(wary.Error) as caught:
        client.forecast("pipe", 5)
    assert caught.value.code is StatusCode.FAILED_PRECONDITION
    client.attach("pipe", deadline=60).step(50)
    for steps, actions, cause in (0, None, "steps"), (2001, None, "2000"), (5, math.nan, "actions"):
        with pytest.raises(wary.Error, match=f"INVALID_ARGUMENT.*{cause}"):
            client.forecast("pipe", steps, actions)
    with pytest.raises(ValueError, match=r"must be \(rows, 1\)"):
        client.forecast("pipe", 5, [[1, 2]])


def test_each_way_to_say_that_a_reading_is_missing_gives_the_same_reply(client):
    pipe, _ = learned(client)
    actions = []
    for reading, missing in (None, 0), (math.nan, [True]), (1e9, np.array([0])):
        copy = client.clone_session("pipe").session_id
        actions.append(
            client.attach(copy, deadline=60).step([reading], missing=missing).reply.action
        )
    assert actions[0] == actions[1] == actions[2] == pytest.approx(40, abs=2)

    step = wary.StepRequest("pipe", 1201, [math.nan], missing=[0])
    [first], [again] = client.step_batch([step]), client.step_batch([step])
    assert first.action == again.action == pytest.approx(40, abs=2)
    loop = client.attach("pipe", deadline=60)
    assert loop.step(math.nan, missing=[False]).error.code is StatusCode.INVALID_ARGUMENT
    with pytest.raises(TypeError, match="neither the indices"):
        loop.step(pipe.read(), missing=[0.5])


def test_a_log_with_holes_teaches_the_response(server, client, tmp_path):
    pipe, random = Pipe(), np.random.default_rng(2)
    valves = np.repeat(random.uniform(30, 50, 150), 10)
    levels = np.array([(pipe.read(), pipe.apply(valve))[0] for valve in valves])
    levels[random.random(len(levels)) < 0.1] = math.nan
    client.create_session(CONFIG, "arrays")
    with pytest.raises(wary.Error, match="nan"):
        client.train("arrays", levels, valves)
    with pytest.raises(ValueError, match="each reading"):
        client.train("arrays", levels, valves, missing=[3, 4])
    report = client.train("arrays", levels, valves, missing=np.isnan(levels)).report
    assert report.responses[0][0].gain == pytest.approx(1.5, rel=0.05)

    client.create_session(CONFIG, "file")
    log = tmp_path / "log.csv"
    np.savetxt(log, np.c_[levels, valves], delimiter=",", header="level,valve", comments="")
    printed = command(server, "train", "--session=file", log)
    assert re.search(r"Model +memory", printed)
    assert re.search(r"valve +level +\d+ s +1\.[45]", printed)


def test_a_move_weight_quiets_the_actuator(server, client, tmp_path):
    (tmp_path / "pipe.yaml").write_text(
        "{states: [level], actions: [{name: valve, move_weight: 3}], period_seconds: 0.5}"
    )
    command(server, "sessions", "create", tmp_path / "pipe.yaml", "filed")
    config = client.get_session("filed").config
    assert (config.actions[0].move_weight, config.period_seconds) == (3, 0.5)

    pipe, loop = learned(client)

    def travel():
        return np.abs(np.diff([reply.action[0] for reply in pipe.drive(loop, 200)])).sum()

    client.update_session("pipe", mode="frozen", signals=[SignalChange("valve", move_weight=0)])
    lively = travel()
    assert re.search(
        r"valve .* 20\n", command(server, "sessions", "update", "pipe", "--move_weight", "valve=20")
    )
    assert travel() < lively / 2


@pytest.mark.parametrize("max_rate", [None, 1.5])
def test_an_exported_policy_closes_the_loop_as_the_frozen_session_does(
    server, client, tmp_path, max_rate
):
    valve = dataclasses.replace(CONFIG.actions[0], max_rate=max_rate)
    _, loop = learned(client, dataclasses.replace(CONFIG, actions=[valve]))
    assert "with memory" in command(server, "sessions", "policy", "pipe", tmp_path / "policy.json")
    policy = json.loads((tmp_path / "policy.json").read_text())
    with pytest.raises(ValueError, match="Remembering"):
        POLICY["act"](policy, [50])
    client.update_session("pipe", mode="frozen")
    exported = POLICY["Remembering"](policy, last_action=[40])

    def levels(act):
        pipe, seen = Pipe(), []
        for step in range(600):
            pipe.load = min(max(step - 300, 0), 30) / 10
            pipe.apply(act(pipe.read(), step))
            seen.append(pipe.level)
        return np.array(seen[200:])  # Each has forgotten where it started.

    served = levels(lambda y, step: loop.step(y, episode_start=step == 0).reply.action)
    alone = levels(lambda y, _: exported.act([y]))
    assert abs(served - 50).max() > 0.5
    assert_allclose(alone, served, atol=0.01)
    assert alone[-50:].mean() == pytest.approx(50, abs=0.05)


def test_a_lost_sensor_shows_everywhere(tmp_path, capfd):
    server = Server(tmp_path / "data", "--metrics_listen=127.0.0.1:0")
    try:
        with wary.Client(server.address) as client:
            pipe, loop = learned(client)
            page = tmp_path / "report.html"
            words = [BIN / "wary", "watch", "pipe", "--steps=1000", f"--report={page}"]
            with subprocess.Popen(
                [*words, f"--server={server.address}"], stdout=subprocess.PIPE, text=True
            ) as watch:
                watch.stdout.readline()
                pipe.drive(loop, 100)
                assert pipe.drive(loop, 900, missing=[0])[-1].status == "sensor_fault"
                assert re.search(r"level=missing .* sensor fault", watch.stdout.read())
            advice = client.get_session("pipe").report.advice
            assert any("level" in sentence for sentence in advice)
            assert client.list_sessions()[0].status == "sensor_fault"
        assert "sensor fault" in command(server, "sessions", "list")
        assert advice[0] in command(server, "sessions", "show", "pipe")

        run = embedded(page, "run")
        assert "sensor fault" in [row["status"] for row in run["conditions"]]
        assert run["latest"][-1]["state"] == [None]
        assert run["latest"][-1]["predicted"] == [99]
        assert math.isfinite(run["latest"][-1]["cost"])
        assert run["verdict"]["headline"] == "Check the sensors"
        assert embedded(page, "session")["report"]["advice"] == advice

        log, deadline = "", time.monotonic() + 60
        while 'event=alarm_raised session="pipe" condition="sensor_fault"' not in log:
            assert time.monotonic() < deadline
            time.sleep(0.05)
            log += capfd.readouterr().err
        metrics = scrape(log)
        assert 'wary_sessions{status="sensor_fault"} 1' in metrics
        assert 'wary_sessions{status="poor_control"} 0' in metrics
    finally:
        server.kill()
