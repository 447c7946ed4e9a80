"""The grid of periods, and many loops on it."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from bridge import rig
from bridge.counterparts import HERE, PATIENCE, until
from bridge.rig import on
from wary.bridge import plan, shares
from wary.bridge.pacing import Grid


def test_the_grid_neither_drifts_nor_hurries_to_catch_up():
    grid = Grid(100, 0.1)
    for _ in range(1_000_000):
        grid.advance()
    assert abs(grid.due - 100_100) < 1e-9
    assert grid.skip_missed(100_099) == grid.skip_missed(100_100.04) == 0
    assert grid.skip_missed(100_100.06) == 1
    assert grid.skip_missed(100_101.02) == 9
    assert abs(grid.due - 100_101) < 1e-9


def fleet(server, client, broker, loops):
    rig.train(client)
    for i in range(loops):
        client.clone_session("oven", f"oven{i}")
    return {
        "server": server.address,
        "period_seconds": 0.1,
        "source": broker.tags()["source"],
        "loops": [
            {"session": f"oven{i}", "signals": {"kelvin": f"kelvin/{i}", "watts": f"watts/{i}"}}
            for i in range(loops)
        ],
    }


def run_fleet(server, client, broker, folder, loops, seconds):
    """Returns each loop's times of action, as the plants saw them."""
    file = fleet(server, client, broker, loops)
    broker.client.disconnect()  # It would listen to all of it.
    ovens = [sys.executable, HERE / "ovens.py", *map(str, (broker.port, loops, seconds))]
    with rig.running(folder, file) as bridge:
        times = subprocess.check_output(ovens, text=True, timeout=seconds + PATIENCE)
        bridge.send_signal(signal.SIGTERM)
        assert bridge.wait(PATIENCE) == 0
    return [np.array(line.split(), dtype=float) for line in times.splitlines()]


@on("mqtt")
def test_one_file_runs_many_loops(server, client, plc, tmp_path):
    assert len(run_fleet(server, client, plc, tmp_path, loops=5, seconds=0)) == 5
    assert all(client.get_session(f"oven{i}").sequence for i in range(5))


@on("mqtt")
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_fast_loops_get_processes_that_end_with_the_bridge(server, client, plc, tmp_path, ending):
    file = fleet(server, client, plc, loops=2)
    for i, loop in enumerate(file["loops"]):
        loop |= {"period_seconds": 0.0075, "status": f"oven/status{i}"}
    assert shares.divide(plan.load(rig.save(tmp_path, file))) == [[0], [1]]
    command = rig.command(tmp_path / "bridge.yaml")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as bridge:
        try:
            until(lambda: plc.written("status0") and plc.written("status1"))
        finally:
            bridge.send_signal(ending)
        bridge.communicate(timeout=PATIENCE)  # The pipe stays open while any of them lives.
    assert bridge.returncode == (0 if ending == signal.SIGTERM else -ending)


@on("mqtt")
def test_endure_100_loops_at_10_hz(server, client, plc, tmp_path):
    times = run_fleet(server, client, plc, tmp_path, loops=100, seconds=30)
    errors = np.abs(np.concatenate([np.diff(each) for each in times]) / 0.1 - 1)
    print(
        f"{len(errors)} periods, {np.mean(errors <= 0.1):.2%} within 10%; the median is off by "
        f"{np.median(errors):.1%}, the 99th percentile by {np.quantile(errors, 0.99):.1%}"
    )
    assert len(errors) > 0.99 * 100 * 299
    assert np.mean(errors <= 0.1) >= 0.99
