"""The plants of nmpc_bench.py, each with a user's config, true dynamics and a scenario."""

import dataclasses
from collections.abc import Callable, Sequence

import casadi
import numpy as np

from wary import Config, Signal
from wary.records import Array

GRAVITY = 9.81
Rate = Callable[[casadi.SX, casadi.SX], casadi.SX]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plant:
    """Every state has a range and every action has limits. Both controllers get the same."""

    config: Config
    step: casadi.Function  # The next state, from a state and an action.
    # What is simulated in its place, if a learner can reach speeds that need shorter substeps.
    fine_step: casadi.Function | None = None
    noise: Sequence[float]  # The deviation of each state's reading.
    setpoints: Callable[[np.random.Generator, int], Array]  # A row for each of that many steps.
    learning_steps: int
    scored_steps: int = 1000
    horizon: int  # NMPC's, in steps.
    previewed: bool = False  # Each step shows the setpoints of the horizon.
    # An episode starts at its setpoint, moved by up to this much either way.
    start_spread: Sequence[float] | float = 0
    episode_steps: int | None = None
    crashes: bool = False  # Leaving a range ends the episode.


def sampled(rate: Rate, sizes: tuple[int, int], seconds: float, substeps: int) -> casadi.Function:
    """The step of dx/dt = rate(x, u) with u held, by the classical Runge-Kutta rule."""
    state, action = casadi.SX.sym("state", sizes[0]), casadi.SX.sym("action", sizes[1])
    x, h = state, seconds / substeps
    for _ in range(substeps):
        slopes = [rate(x, action)]
        for share in (0.5, 0.5, 1):
            slopes.append(rate(x + share * h * slopes[-1], action))
        x = x + h * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / 6
    return casadi.Function("step", [state, action], [x], {"cse": True})


def rods(masses: Sequence[float], lengths: Sequence[float], damping: float, rotor: float) -> Rate:
    """A planar chain of uniform rods. The state is the joints' angles, 0 upright, and their speeds.

    Each joint has a torque, viscous damping and the inertia of a geared motor's rotor.
    """
    n, mass, length = len(masses), np.array(masses), np.array(lengths)
    to_headings = np.tril(np.ones((n, n)))
    levers = (to_headings - np.eye(n) / 2) * length  # From each rod's heading to each centre.
    coupling = levers.T @ np.diag(mass) @ levers + np.diag(mass * length**2 / 12)

    def rate(x: casadi.SX, torque: casadi.SX) -> casadi.SX:
        heading, turning = to_headings @ x[:n], to_headings @ x[n:]
        apart = casadi.repmat(heading, 1, n) - casadi.repmat(heading.T, n, 1)
        inertia = to_headings.T @ (coupling * casadi.cos(apart)) @ to_headings + rotor * np.eye(n)
        moments = GRAVITY * (mass @ levers) * casadi.sin(heading)
        moments -= (coupling * casadi.sin(apart)) @ turning**2
        force = torque - damping * x[n:] + to_headings.T @ moments
        return casadi.vertcat(x[n:], casadi.ldl_solve(force, *casadi.ldl(inertia)))

    return rate


def within(name: str, bound: float, **fields: float) -> Signal:
    return Signal(name, min=-bound, max=bound, **fields)


def arm_config(torques: Sequence[float]) -> Config:
    """The torques have no target, so that holding a pose is free."""
    joints = range(1, len(torques) + 1)
    return Config(
        [within(f"angle{i}", 2.5, scale=0.1) for i in joints]
        + [within(f"speed{i}", 15, scale=2) for i in joints],
        [within(f"torque{i}", most, scale=most / 5) for i, most in enumerate(torques, 1)],
    )


def poses(joints: int, reach: float, hold: int) -> Callable[[np.random.Generator, int], Array]:
    """Upright for two holds, and then a random pose for each, at rest."""

    def setpoints(random: np.random.Generator, steps: int) -> Array:
        angles = random.uniform(-reach, reach, (steps // hold + 1, joints))
        angles[:2] = 0
        return np.hstack([angles, 0 * angles]).repeat(hold, axis=0)[:steps]

    return setpoints


def arm() -> Plant:
    return Plant(
        config=arm_config([25, 10]),
        step=sampled(rods([1, 1], [0.5, 0.5], damping=0.1, rotor=0), (4, 2), 0.02, 2),
        noise=[0.001] * 2 + [0.02] * 2,
        setpoints=poses(2, reach=1.5, hold=100),
        learning_steps=2000,
        horizon=20,
    )


def acrobot() -> Plant:
    chain = rods([1, 1], [1, 1], damping=0.05, rotor=0)
    states = [
        within("shoulder", np.pi, periodic=True, weight=1),
        within("elbow", np.pi, periodic=True, weight=0.3),
        within("shoulder_speed", 12, weight=0.003),
        within("elbow_speed", 32, weight=0.003),
    ]
    return Plant(
        config=Config(states, [within("torque", 2, weight=0.003, target=0)]),
        step=sampled(lambda x, u: chain(x, casadi.vertcat(0, u)), (4, 1), 0.04, 2),
        noise=[0] * 4,
        setpoints=lambda _random, steps: np.zeros((steps, 4)),
        learning_steps=5250,
        horizon=50,
        start_spread=[np.pi, np.pi, 0, 0],
        episode_steps=250,
    )


def four_link_arm() -> Plant:
    chain = rods([1.6, 1.2, 0.8, 0.5], [0.35, 0.3, 0.25, 0.2], damping=0.15, rotor=0.02)
    return Plant(
        config=arm_config([45, 25, 10, 4]),
        step=sampled(chain, (8, 4), 0.02, 1),
        fine_step=sampled(chain, (8, 4), 0.02, 16),
        noise=[0.001] * 4 + [0.02] * 4,
        setpoints=poses(4, reach=1, hold=125),
        learning_steps=6000,
        horizon=20,
    )


def quadrotor() -> Plant:
    """The state is position, velocity, Euler angles and body rates. Each action is a thrust."""
    mass, lever, torque_per_thrust, drag = 0.9, 0.17, 0.02, 0.05
    inertia = casadi.DM([0.008, 0.009, 0.016])

    def rate(x: casadi.SX, thrust: casadi.SX) -> casadi.SX:
        velocity, spin = x[3:6], x[9:]
        sin, cos = casadi.sin(x[6:9]), casadi.cos(x[6:9])
        lean = sin[1] * cos[0]
        up = casadi.vertcat(
            cos[2] * lean + sin[2] * sin[0], sin[2] * lean - cos[2] * sin[0], cos[1] * cos[0]
        )
        force = casadi.sum1(thrust) * up
        force -= drag * casadi.sqrt(1 + casadi.sumsqr(velocity)) * velocity
        yawing = (spin[1] * sin[0] + spin[2] * cos[0]) / cos[1]
        moments = casadi.vertcat(
            lever * (thrust[1] - thrust[3]),
            lever * (thrust[2] - thrust[0]),
            torque_per_thrust * (thrust[0] - thrust[1] + thrust[2] - thrust[3]),
        )
        return casadi.vertcat(
            velocity,
            force / mass - casadi.DM([0, 0, GRAVITY]),
            spin[0] + yawing * sin[1],
            spin[1] * cos[0] - spin[2] * sin[0],
            yawing,
            (moments - casadi.cross(spin, inertia * spin)) / inertia,
        )

    def path(random: np.random.Generator, steps: int) -> Array:
        """A sine along each axis, with its velocity. The periods differ, so it does not repeat."""
        reach, frequency = np.array([2, 1.2, 0.5]), np.array([1.5, 2.1, 1.3])
        phase = np.outer(0.02 * np.arange(steps), frequency) + random.uniform(0, 2 * np.pi, 3)
        velocity = reach * frequency * np.cos(phase)
        return np.hstack([reach * np.sin(phase), velocity, np.zeros((steps, 6))])

    states = [
        *(within(axis, 4, scale=0.1) for axis in "xyz"),
        *(within(f"{axis}_speed", 8, scale=1) for axis in "xyz"),
        within("roll", 1.2, scale=0.5),
        within("pitch", 1.2, scale=0.5),
        within("yaw", np.pi, periodic=True, scale=0.5),
        *(within(f"{axis}_rate", 12, scale=3) for axis in ("roll", "pitch", "yaw")),
    ]
    rotors = [
        Signal(name, min=0, max=6, scale=0.3, weight=1, target=mass * GRAVITY / 4)
        for name in ("front", "left", "back", "right")
    ]
    return Plant(
        config=Config(states, rotors),
        step=sampled(rate, (12, 4), 0.02, 1),
        noise=np.repeat([0.002, 0.01, 0.002, 0.01], 3).tolist(),
        setpoints=path,
        learning_steps=6000,
        horizon=40,
        previewed=True,
        crashes=True,
    )


PLANTS = {"arm": arm, "acrobot": acrobot, "four-link-arm": four_link_arm, "quadrotor": quadrotor}
