"""Needs Gymnasium, which Debian 12 lacks: ./run gym. The docs' test runs the shipped examples."""

import math
from unittest import mock

import numpy as np
import pytest

import wary
from wary import Signal

gymnasium = pytest.importorskip("gymnasium")
Plant = pytest.importorskip("wary.gym").Plant


class Counter(gymnasium.Env):
    """Observes its step number. The first episode terminates, and later ones run out of time."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.finfo(np.float32).max, (1,))
    action_space = gymnasium.spaces.Box(0, 1, (1, 2))

    def __init__(self):
        self.seeds = []

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        self.count = 0
        return np.zeros(1), {}

    def step(self, action):
        assert action in self.action_space
        self.count += 1
        return (
            np.array([self.count]),
            1,
            len(self.seeds) == 1 and self.count == 2,
            self.count == 3,
            {},
        )


class Lagging(gymnasium.Env):
    """Observes the last of three lags, with noise, for 150 steps from a random start."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lags, self.count = np.full(3, self.np_random.uniform(0.5, 1)), 0
        return self.lags[-1:], {}

    def step(self, action):
        self.lags = self.lags + (np.r_[action, self.lags[:-1]] - self.lags) / 10
        self.count += 1
        reading = self.lags[-1:] + self.np_random.normal(0, 0.01)
        return reading, -(self.lags[-1] ** 2), False, self.count == 150, {}


def test_takes_signals_from_the_spaces():
    states = [Signal("angle", weight=1), Signal(max=6)]
    plant = Plant(gymnasium.make("Pendulum-v1"), angles=[(0, 1)], states=states)
    assert plant.config.states == [
        Signal("angle", weight=1, min=-math.pi, max=math.pi, periodic=True),
        Signal(min=-8, max=6),
    ]
    assert plant.config.actions == [Signal(min=-2, max=2)]
    assert Plant(Counter()).config.states == [Signal()]


def test_recovers_the_angle_from_its_pair():
    env = gymnasium.make("Pendulum-v1")
    plant = Plant(env, angles=[(0, 1)])
    for seed in range(5):
        assert np.allclose(plant.state(env.reset(seed=seed)[0]), env.unwrapped.state, atol=1e-6)
    apart = Plant(env, angles=[(2, 0)])
    assert np.allclose(apart.state([math.sin(2), 0.5, math.cos(2)]), [0.5, 2])


def test_tells_termination_from_truncation(client):
    plant = Plant(Counter())
    client.create_session(plant.config, "counter")
    step = wary.ControlLoop.step
    with mock.patch.object(wary.ControlLoop, "step", autospec=True, side_effect=step) as spy:
        assert plant.learn(client, "counter", 6, seed=7) == [2, 3]
    sent = [
        (call.args[1][0], *(name for name, value in call.kwargs.items() if value))
        for call in spy.call_args_list
    ]
    start = (0, "episode_start")
    assert sent == [start, (1,), (2, "terminal"), start, (1,), (2,), (3,), start, (1,)]
    assert plant.env.seeds == [7, None, None]


def test_playing_changes_nothing(client):
    plant = Plant(Counter())
    client.create_session(plant.config, "counter")
    before = client.export_session("counter")
    assert plant.play(client, "counter", [4, 5]) == [2, 3]
    assert plant.env.seeds == [4, 5]
    assert client.export_session("counter") == before


def test_a_session_with_memory_is_played_by_a_frozen_clone(client):
    plant = Plant(Lagging(), states=[Signal(scale=0.1)])
    client.create_session(plant.config, "lags")
    plant.learn(client, "lags", 1500, seed=1)
    assert client.get_session("lags").report.model_kind == "memory"
    before = client.export_session("lags")
    returns = plant.play(client, "lags", [4, 5, 4])
    assert client.export_session("lags") == before
    assert len(client.list_sessions()) == 1
    assert returns[0] == returns[2]
    plant.env.reset(seed=4)
    assert returns[0] > 0.7 * sum(plant.env.step(np.zeros(1))[1] for _ in range(150))


def test_a_session_of_another_plant_is_an_error(client, plant):
    with pytest.raises(wary.Error, match="INVALID_ARGUMENT"):
        Plant(Counter()).learn(client, "plant", 5)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("CartPole-v1", {}, r"the action space is Discrete\(2\)"),
        ("Pendulum-v1", {"angles": [(0, 3)]}, "distinct indices from 0 to 2"),
        ("Pendulum-v1", {"angles": [(1, 1)]}, "distinct indices from 0 to 2"),
        ("Pendulum-v1", {"states": [Signal()] * 2}, "has 2 signals, but the environment has 3"),
    ],
)
def test_refuses_what_does_not_fit(name, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Plant(gymnasium.make(name), **options)
