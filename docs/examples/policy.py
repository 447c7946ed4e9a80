"""Evaluates a policy that `wary sessions policy` wrote, with the standard library alone."""

import bisect
import itertools
import math


def act(policy, state, pending=()):
    """The actions at a state. `pending` joins the last delay_steps commands, latest first."""
    if "memory" in policy:
        raise ValueError("this policy has memory: make one Remembering for the whole run")
    error = _error(policy, state)
    limits = [_limits(signal) for signal in policy["actions"]]
    if "table" in policy:
        return list(map(_clip, _interpolate(policy["table"], error, len(limits)), limits))
    return _linear(policy["linear"], {"gain": error, "pending_gain": pending}, limits)


class Remembering:
    """A policy with memory, for a plant that is at rest under `last_action`."""

    def __init__(self, policy, last_action):
        self._policy, self._rule = policy, policy["memory"]
        self._memory = [0.0] * self._rule["filter"]["size"]
        self._state = None
        self._last = self._before_last = list(last_action)

    def act(self, state, applied_action=None):
        """Call at every step. `applied_action` is the last command, if the plant got another."""
        error = _error(self._policy, state)
        self._last = list(self._last if applied_action is None else applied_action)
        changes = {
            "transition": self._memory,
            "from_reading": _difference(state, self._state or state, self._policy["states"]),
            "from_action": _difference(self._last, self._before_last, self._policy["actions"]),
        }
        self._memory = _products(self._rule["filter"], changes, len(self._memory))
        self._state, self._before_last = list(state), self._last
        limits = []
        for signal, last in zip(self._policy["actions"], self._last, strict=True):
            rate = signal.get("max_rate", math.inf)
            limits.append([_clip(last + move, _limits(signal)) for move in (-rate, rate)])
        terms = {"gain": error, "memory_gain": self._memory, "last_action_gain": self._last}
        self._last = _linear(self._rule, terms, limits)
        return list(self._last)


def _error(policy, state):
    for x, signal in zip(state, policy["states"], strict=True):
        low, high = _limits(signal)
        bounded = policy["only_within_ranges"] and not signal["periodic"]
        if not math.isfinite(x) or (bounded and not low <= x <= high):
            raise ValueError(f"the policy does not cover {signal['name']} = {x}")
    return _difference(state, policy["steady_state"], policy["states"])


def _difference(values, others, signals):
    return [
        math.remainder(a - b, signal["max"] - signal["min"]) if signal["periodic"] else a - b
        for a, b, signal in zip(values, others, signals, strict=True)
    ]


def _limits(signal):
    return signal.get("min", -math.inf), signal.get("max", math.inf)


def _clip(value, limits):
    return min(max(value, limits[0]), limits[1])


def _row_times(matrix, rows, row, vector):
    width = len(matrix) // rows
    return sum(a * b for a, b in zip(matrix[row * width : (row + 1) * width], vector, strict=True))


def _products(matrices, vectors, rows):
    """The sum of each vector times the matrix of its name."""
    return [
        sum(_row_times(matrices[name], rows, row, vector) for name, vector in vectors.items())
        for row in range(rows)
    ]


def _linear(rule, terms, limits):
    m = len(limits)
    free = [a + b for a, b in zip(rule["base_action"], _products(rule, terms, m), strict=True)]
    # Where a limit holds one action back, the others make up for it.
    action = list(free)
    for _ in range(10_000):
        before = list(action)
        for j in range(m):
            slope = _row_times(
                rule["curvature"], m, j, [a - f for a, f in zip(action, free, strict=True)]
            )
            action[j] = _clip(action[j] - slope / rule["curvature"][j * m + j], limits[j])
        if all(math.isclose(a, b, rel_tol=1e-13) for a, b in zip(action, before, strict=True)):
            break
    return action


def _interpolate(table, error, m):
    action = [0.0] * m
    for corner in itertools.product((0, 1), repeat=len(error)):
        node, weight = 0, 1.0
        for e, axis, up in zip(error, table["axes"], corner, strict=True):
            nodes = axis["nodes"]
            below = bisect.bisect(nodes, e, 1, len(nodes) - 1) - 1
            share = (e - nodes[below]) / (nodes[below + 1] - nodes[below])
            node = node * len(nodes) + below + up
            weight *= share if up else 1 - share
        for j in range(m):
            action[j] += weight * table["actions"][node * m + j]
    return action
