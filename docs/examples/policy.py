"""Evaluates a policy that `wary sessions policy` wrote, with the standard library alone."""

import bisect
import itertools
import math


def act(policy, state, pending=()):
    """The actions at a state. `pending` joins the last delay_steps commands, latest first."""
    error = []
    for x, steady, signal in zip(state, policy["steady_state"], policy["states"], strict=True):
        low, high = _limits(signal)
        if signal["periodic"]:
            error.append(math.remainder(x - steady, high - low))
        elif not math.isfinite(x) or (policy["only_within_ranges"] and not low <= x <= high):
            raise ValueError(f"the policy does not cover {signal['name']} = {x}")
        else:
            error.append(x - steady)
    limits = [_limits(signal) for signal in policy["actions"]]
    if "table" in policy:
        return list(map(_clip, _interpolate(policy["table"], error, len(limits)), limits))
    return _linear(policy["linear"], error, pending, limits)


def _limits(signal):
    return signal.get("min", -math.inf), signal.get("max", math.inf)


def _clip(value, limits):
    return min(max(value, limits[0]), limits[1])


def _row_times(matrix, rows, row, vector):
    width = len(matrix) // rows
    return sum(a * b for a, b in zip(matrix[row * width : (row + 1) * width], vector, strict=True))


def _linear(rule, error, pending, limits):
    m = len(limits)
    free = [
        rule["base_action"][j]
        + _row_times(rule["gain"], m, j, error)
        + _row_times(rule["pending_gain"], m, j, pending)
        for j in range(m)
    ]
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
