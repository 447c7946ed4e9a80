"""Limits, bands, prices, disturbances and previews, on a tank whose equation is the oracle."""

import dataclasses

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_allclose, assert_array_equal

import wary
from wary import Config, Preview, Signal, SignalChange

PATIENT = 60
A, B, E = 0.8, 0.5, np.array([-0.3, 0.1])
TANK = Config(
    [Signal("level", scale=0.5, weight=1)],
    [Signal("inflow", scale=1, min=-10, max=10, weight=1e-3)],
    disturbances=[Signal("draw", scale=1), Signal("rain", scale=1)],
    period_seconds=2,
)


def tank(level, inflow, disturbance):
    return A * level + B * inflow + E @ disturbance


def logged(rows=600):
    random = np.random.default_rng(1)
    inflows, disturbances = random.normal(size=rows), random.normal(size=(rows, 2))
    levels = np.zeros(rows)
    for k in range(rows - 1):
        levels[k + 1] = tank(levels[k], inflows[k], disturbances[k]) + random.normal(0, 0.02)
    return levels, inflows, disturbances


@pytest.fixture
def loop(client):
    """Of the session "tank", which is trained and frozen."""
    levels, inflows, disturbances = logged()
    client.create_session(TANK, "tank")
    client.train("tank", levels, inflows, disturbances=disturbances)
    client.update_session("tank", mode="frozen")
    with client.attach("tank", deadline=PATIENT) as loop:
        yield loop


def drive(loop, steps, **options):
    """Returns the levels, and the last reply."""
    levels, random = [0.0], np.random.default_rng(2)
    for _ in range(steps):
        reply = loop.step(levels[-1], disturbance=[0, 0], **options).reply
        levels.append(tank(levels[-1], reply.action[0], [0, 0]) + random.normal(0, 0.02))
    return np.array(levels), reply


def latest_disturbance(client):
    return pytest.approx(client.get_session("tank").report.disturbance.tolist(), rel=1e-12)


def test_the_config_comes_back_and_can_be_updated(client):
    level = Signal("level", limit_min=-3, limit_max=4, band_min=-1, band_max=2)
    given = Config([level], [Signal("u", price=0.5)], disturbances=[Signal(scale=3)], risk=0.01)
    config = client.create_session(given, "a").config
    [state], [action], [disturbance] = config.states, config.actions, config.disturbances
    assert (state.limit_min, state.limit_max, state.band_min, state.band_max) == (-3, 4, -1, 2)
    assert (action.price, disturbance, config.risk) == (0.5, Signal("d1", scale=3), 0.01)
    assert client.create_session(config).config.states == config.states

    changes = [
        SignalChange("level", limit_min=-np.inf, limit_max=5, band_min=0, band_max=np.inf),
        SignalChange("u", price=0),
    ]
    config = client.update_session("a", signals=changes, risk=0.05).config
    [state], [action] = config.states, config.actions
    assert (state.limit_min, state.limit_max, state.band_min, state.band_max) == (None, 5, 0, None)
    assert (action.price or 0, config.risk) == (0, 0.05)


@pytest.mark.parametrize("columns", [1, 3])
def test_learns_the_disturbances_from_a_log_with_holes(client, columns):
    levels, inflows, disturbances = logged()
    levels[100] = np.nan
    if columns == 3:
        disturbances[200, 1] = np.nan
    missing = np.isnan(np.c_[levels, disturbances])[:, :columns]
    client.create_session(TANK, "tank")
    session = client.train("tank", levels, inflows, disturbances=disturbances, missing=missing)
    [responses] = session.report.disturbance_responses
    assert_allclose([response.gain for response in responses], E / (1 - A), rtol=0.05)
    assert responses[0].settling_seconds == 2 * responses[0].settling_steps


@pytest.mark.usefixtures("loop")
def test_evaluates_at_given_disturbances(client):
    disturbances = np.array([[0, 0], [1, 0], [0, -1]])
    each = client.evaluate("tank", np.zeros((3, 1)), [0.2], disturbances=disturbances)
    assert_allclose(each.predicted_state[:, 0], tank(0, 0.2, disturbances.T), atol=0.01)
    same = client.evaluate("tank", np.zeros((3, 1)), [0.2], disturbances=[1, 0])
    assert_array_equal(same.predicted_state, each.predicted_state[[1, 1, 1]])
    assert each.limit_risk is None


def test_forecasts_along_a_preview(client, loop):
    ahead = np.c_[np.arange(10) >= 4, np.linspace(0, 1, 10)]
    drive(loop, 5)
    loop.step(0, disturbance=ahead[0])
    forecast = client.forecast("tank", 10, actions=0.2, preview=Preview(disturbance=ahead))
    levels = [0.0]
    for row in ahead:
        levels.append(tank(levels[-1], 0.2, row))
    assert_allclose(forecast.predicted_state[:, 0], levels[1:], atol=0.05)


def test_a_disturbance_that_is_left_out_or_missing_holds(client, loop):
    assert not loop.step(0, disturbance=[1, 2]).error
    assert not loop.step(0).error
    assert latest_disturbance(client) == [1, 2]
    assert not loop.step(0, disturbance=[None, 1.5], missing=[1]).error
    assert latest_disturbance(client) == [1, 1.5]
    assert not loop.step(0, disturbance=[0.5, np.nan], missing=[False, False, True]).error
    assert latest_disturbance(client) == [0.5, 1.5]
    assert "disturbance" in loop.step(0, disturbance=[0, np.nan]).error.message


def test_a_disturbance_outlives_the_step_that_was_lost_with_it(server, client):
    client.create_session(TANK, "tank")
    loop = client.attach("tank", deadline=0.2)
    server.kill()
    assert loop.step(0, disturbance=[1, 2]).error
    assert loop.step(0, disturbance=[3, np.nan], missing=[2]).error
    server.start()
    assert any(not loop.step(0).error for _ in range(5 * PATIENT))
    assert latest_disturbance(client) == [3, 2]


def test_moves_ahead_of_a_previewed_setpoint(client, loop):
    _, reply = drive(loop, 30)
    assert reply.limit_risk is None
    twin = client.clone_session("tank", "twin")
    ahead = np.minimum(np.arange(200), 1)
    action = loop.step(0, preview=Preview(setpoint=ahead.reshape(-1, 1))).reply.action
    assert tank(0, action[0], [0, 0]) == pytest.approx(1, abs=0.1)
    step = wary.StepRequest("twin", twin.sequence + 1, [0], preview=Preview(setpoint=ahead))
    assert_allclose(client.step_batch([step])[0].action, action)
    assert client.get_session("tank").config.states[0].target == 0


def test_a_price_drives_it_to_the_edge_of_a_previewed_band(client, loop):
    client.update_session("tank", signals=[SignalChange("level", band_min=-1, band_max=3)])
    cheap, _ = drive(loop, 60, preview=Preview(price=[-0.05], band_max=[2]))
    dear, _ = drive(loop, 60, preview=Preview(price=[0.05], band_min=[1]), episode_start=True)
    assert (cheap[-20:].mean(), dear[-20:].mean()) == pytest.approx((2, 1), abs=0.1)


def test_keeps_a_limit_and_says_when_it_cannot(client, loop):
    client.update_session("tank", signals=[SignalChange("level", limit_max=1, target=2)])
    levels, reply = drive(loop, 100)
    assert 0.8 < levels[-50:].mean() < levels.max() < 1
    assert reply.limit_risk.shape == (1,)
    assert reply.limit_risk[0] < 0.002
    assert client.evaluate("tank", np.zeros((4, 1))).limit_risk.shape == (4, 1)

    client.update_session("tank", signals=[SignalChange("inflow", min=1)])
    _, reply = drive(loop, 10, episode_start=True)
    assert (reply.status, reply.limit_risk[0] > 0.9) == ("limit_at_risk", True)


@pytest.mark.parametrize(
    ("preview", "kind", "message"),
    [
        (Preview(disturbance=np.zeros((2, 8))), ValueError, r"disturbance .*\(2, 8\).*\(rows, 2\)"),
        (Preview(price=np.zeros((3, 1, 1))), ValueError, "price .* a column for each action"),
        (Preview(setpoint=[[1], [2, 3]]), ValueError, "setpoint must hold numbers, in rows of one"),
        ({"price": [1]}, TypeError, "is not a Preview"),
    ],
)
def test_a_preview_of_the_wrong_form_is_no_step(client, preview, kind, message):
    client.create_session(TANK, "tank")
    loop = client.attach("tank", deadline=PATIENT)
    with pytest.raises(kind, match=f"preview: .*{message}"):
        loop.step(0, preview=preview)
    with pytest.raises(kind, match=f"preview: .*{message}"):
        client.forecast("tank", 5, preview=preview)
    with pytest.raises(kind, match=f"preview: .*{message}"):
        client.step_batch([wary.StepRequest("tank", 1, 0, disturbance=[0, 0], preview=preview)])
    assert loop.step(0, disturbance=[0, 0]).reply.sequence == 1


@pytest.mark.parametrize(
    "preview",
    [Preview(disturbance=[1, 2, 3]), Preview(price=np.zeros(501)), Preview(setpoint=[0, np.nan])],
)
def test_a_refused_preview_costs_no_setpoint_and_a_refused_setpoint_no_more_steps(client, preview):
    client.create_session(TANK, "tank")
    loop = client.attach("tank", deadline=PATIENT)
    for setpoint in 0.5, None:
        error = loop.step(0, disturbance=[0, 0], setpoint=setpoint, preview=preview).error
        assert (error.code, "preview" in error.message) == (StatusCode.INVALID_ARGUMENT, True)
    sound = {"disturbance": [0, 0], "preview": Preview(price=[1])}
    assert not loop.step(0, **sound).error
    assert "setpoint" in loop.step(0, setpoint=np.inf, **sound).error.message
    assert not loop.step(0, **sound).error
    assert client.get_session("tank").config.states[0].target == 0.5


def test_names_disturbances_of_the_wrong_shape(client):
    levels, inflows, disturbances = logged(10)
    client.create_session(TANK, "tank")
    client.create_session(dataclasses.replace(TANK, disturbances=()), "plain")
    for name, given, message in (
        ("tank", disturbances.T, r"disturbances has shape \(2, 10\), but it must be \(rows, 2\)"),
        ("tank", disturbances[1:], "disturbances has 9 rows, but it must have 10"),
        ("plain", disturbances, "the session has none"),
    ):
        with pytest.raises(ValueError, match=message):
            client.train(name, levels, inflows, disturbances=given)
    with pytest.raises(ValueError, match=r"disturbances .* a row for each state"):
        client.evaluate("tank", np.zeros((3, 1)), disturbances=disturbances)
    with pytest.raises(ValueError, match="the session has no disturbance"):
        client.attach("plain").step(0, preview=Preview(disturbance=[1]))
