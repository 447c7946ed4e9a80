"""The service's messages as plain records of NumPy arrays.

A field has its name and meaning from proto/wary/v1, and None stands for unset. An enum is its
value's name in lower case, without the prefix. There are n states, m actions and d disturbances.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Method = Literal["probabilistic", "cautious", "conventional"]
Approximator = Literal["linear", "rbf"]
Mode = Literal["control", "watch", "frozen"]
Condition = Literal[
    "nominal",
    "learning",
    "saturated",
    "poor_control",
    "limit_at_risk",
    "sensor_fault",
    "cannot_be_stabilised",
    "plant_changed",
    "out_of_region",
]
ModelKind = Literal["affine", "rbf", "memory", "rbf_memory"]
PolicyKind = Literal["regulator", "grid", "path", "step_test"]
DataFault = Literal["none", "outlier", "stuck_sensor", "update_undone", "impossible_action"]


@dataclass(frozen=True)
class Signal:
    """One state, action or disturbance. Its cost per step is weight * (value - target)**2.

    A disturbance has only a name and a scale.
    """

    name: str = ""
    _: KW_ONLY
    scale: float | None = None  # A state's typical deviation, or an action's harmless probe.
    min: float | None = None  # A state's operating region, or an action's hard limits.
    max: float | None = None
    weight: float | None = None
    target: float | None = None  # A state's setpoint, or the value at which an action is free.
    periodic: bool = False  # States only: wraps over [min, max).
    max_rate: float | None = None  # Actions only: the largest change per step.
    move_weight: float | None = None  # Actions only: each step also costs this * change**2.
    limit_min: float | None = None  # States only: not to be crossed, but for the config's risk.
    limit_max: float | None = None
    band_min: float | None = None  # States only, in place of a target: no cost between them.
    band_max: float | None = None
    price: float | None = None  # Actions only: each step also costs price * value.


@dataclass(frozen=True)
class SignalChange:
    """New values for the signal of this name. Whatever is None stays as it is."""

    name: str
    _: KW_ONLY
    weight: float | None = None
    target: float | None = None
    min: float | None = None
    max: float | None = None
    max_rate: float | None = None
    move_weight: float | None = None
    limit_min: float | None = None  # -inf for a minimum, or inf for a maximum, takes it away.
    limit_max: float | None = None
    band_min: float | None = None
    band_max: float | None = None
    price: float | None = None


@dataclass(frozen=True, eq=False)
class Config:
    """What a user says about a plant. `states` and `actions` are enough."""

    states: Sequence[Signal]
    actions: Sequence[Signal]
    _: KW_ONLY
    seed: int = 0
    discount: float | None = None
    delay_steps: int = 0
    method: Method | None = None
    approximator: Approximator | None = None
    mode: Mode | None = None
    state_cost: ArrayLike | None = None  # (n, n)
    action_cost: ArrayLike | None = None  # (m, m)
    initial_gain: ArrayLike | None = None  # (m, n)
    initial_state_matrix: ArrayLike | None = None  # (n, n)
    initial_action_matrix: ArrayLike | None = None  # (n, m)
    fallback_gain: ArrayLike | None = None  # (m, n)
    period_seconds: float | None = None  # Only for showing times.
    disturbances: Sequence[Signal] = ()  # Measured, and not controlled.
    risk: float | None = None  # The chance per step of crossing each limit that is acceptable.


@dataclass(frozen=True, eq=False)
class AffineMap:
    """state_matrix @ x + action_matrix @ u + offset."""

    state_matrix: Array
    action_matrix: Array
    offset: Array


@dataclass(frozen=True, eq=False)
class MemoryFilter:
    """What a session keeps of the past, a vector z that is 0 at rest.

    next z = transition @ z + from_reading @ (next y - y) + from_action @ (u - last u)
    """

    size: int
    transition: Array
    from_reading: Array
    from_action: Array


@dataclass(frozen=True, eq=False)
class Memory:
    """What the past adds to a report's model and to its policy.

    Below, r = z - filter.from_reading @ (y - steady_state), and v = last u - steady_action.
    """

    filter: MemoryFilter
    effect: Array  # The model adds effect @ r + last_action_effect @ v.
    last_action_effect: Array
    memory_gain: Array  # The policy adds memory_gain @ r + last_action_gain @ v.
    last_action_gain: Array


@dataclass(frozen=True)
class Response:
    """How one state follows a lasting change of one action or disturbance, by the learned model."""

    dead_steps: int  # Beyond the one step that any action takes.
    gain: float | None  # None, as is settling_steps, if the state integrates or is unstable.
    settling_steps: int | None  # Until it stays within 5% of its final change.
    period_seconds: float | None = None  # The config's. Without it, there are no seconds.

    @property
    def dead_seconds(self) -> float | None:
        return self._seconds(self.dead_steps)

    @property
    def settling_seconds(self) -> float | None:
        return self._seconds(self.settling_steps)

    def _seconds(self, steps: int | None) -> float | None:
        return None if steps is None or not self.period_seconds else steps * self.period_seconds


@dataclass(frozen=True, eq=False)
class Report:
    """What has been learned, linearised at the steady state.

    The policy there is u = steady_action + gain @ (x - steady_state). With memory, `model` and
    `gain` are the response to the latest reading alone.
    """

    steps: int
    status: Condition
    model: AffineMap
    noise_terms: Sequence[AffineMap]
    additive_covariance: Array
    gain: Array
    steady_state: Array
    steady_action: Array
    stability_margin: float
    skewness: Array
    kurtosis: Array
    coverage: Array
    outliers: int
    plant_changes: int
    undone_updates: int
    model_kind: ModelKind
    policy_kind: PolicyKind
    memory: Memory | None
    responses: Sequence[Sequence[Response]]  # [state][action]
    advice: Sequence[str]  # What holds the session back, and what to do about it.
    disturbance: Array  # The latest value of each.
    disturbance_responses: Sequence[Sequence[Response]]  # [state][disturbance]


@dataclass(frozen=True, eq=False)
class Session:
    """A session as it stood when the server answered, with every default filled in."""

    session_id: str
    config: Config
    sequence: int
    report: Report


@dataclass(frozen=True)
class SessionSummary:
    """One line of a listing."""

    session_id: str
    state_count: int
    action_count: int
    approximator: Approximator
    mode: Mode
    sequence: int
    status: Condition


@dataclass(frozen=True, eq=False)
class _Answer:
    action: Array
    action_stddev: Array
    predicted_state: Array
    predicted_lower: Array  # With predicted_upper, a 95% interval for each next state.
    predicted_upper: Array
    noise_stddev: Array  # The plant's own noise.
    model_stddev: Array  # What is not yet learned.
    action_covariance: Array | None  # These three come with full_covariances=True.
    noise_covariance: Array | None
    model_covariance: Array | None
    # Each state's chance of being beyond a limit at the worst step ahead. None: none has a limit.
    limit_risk: Array | None


@dataclass(frozen=True, eq=False)
class Reminder:
    """A setpoint that was given with the step `sequence`, which the session may lack."""

    setpoint: ArrayLike
    sequence: int
    age_seconds: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Preview:
    """What is known of the steps ahead, for one call only.

    Each field has a row for each step, or those rows laid end to end. Row 0 is this step, and the
    last row holds.
    """

    setpoint: ArrayLike | None = None  # (rows, n)
    disturbance: ArrayLike | None = None  # (rows, d)
    band_min: ArrayLike | None = None  # (rows, n). Ignored for a state without that side of a band.
    band_max: ArrayLike | None = None
    price: ArrayLike | None = None  # (rows, m)


@dataclass(frozen=True, eq=False)
class StepRequest:
    """One step of a batch. The caller numbers each session's steps, from 1."""

    session_id: str
    sequence: int
    state: ArrayLike
    _: KW_ONLY
    applied_action: ArrayLike | None = None
    setpoint: ArrayLike | None = None
    episode_start: bool = False
    terminal: bool = False
    full_covariances: bool = False
    pending_actions: ArrayLike | None = None
    reminder: Reminder | None = None
    missing: ArrayLike | None = None  # As for ControlLoop.step().
    disturbance: ArrayLike | None = None
    preview: Preview | None = None


@dataclass(frozen=True, eq=False)
class StepResponse(_Answer):
    """An action, and the next state expected after it."""

    sequence: int
    status: Condition
    fallback: bool
    data_fault: DataFault
    mode: Mode | None  # In which it was answered. None: the server is too old to say.
    signals_digest: int


@dataclass(frozen=True, eq=False)
class Evaluation(_Answer):
    """The answers at states of shape (..., n). Every field starts with the same axes."""

    costate: Array
    status: NDArray[np.str_]
    fallback: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Forecast:
    """The readings expected after step `sequence`, with a row for each step ahead."""

    sequence: int
    action: Array  # Row k is the command that is sent before row k's reading.
    predicted_state: Array
    predicted_lower: Array  # With predicted_upper, a 95% interval for each reading.
    predicted_upper: Array
