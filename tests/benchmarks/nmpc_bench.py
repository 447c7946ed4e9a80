"""Races Wary, from nothing and with its defaults, against NMPC on the true model.

Starts a wary-server of its own, and prints a Markdown table. docs/benchmarks.md has the method.
"""

import argparse
import contextlib
import dataclasses
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import grpc
import numpy as np
from nmpc_baseline import Nmpc
from nmpc_plants import PLANTS, Plant
from nmpc_task import Task
from python_baselines import cpu_seconds

import wary
from wary.records import Array

PERIOD = 0.02  # Seconds between paced steps.
LEAD_IN = 100  # Steps for NMPC to settle before the scored ones, where no episode starts with them.
COST = "cost / NMPC's"
REPLY = "paced reply's p99, ms"
CPU = "CPU per step / IPOPT's"
PACED_CPU = "the same in the paced steps"
Figures = dict[str, float]


@contextlib.contextmanager
def serving(program: Path) -> Iterator[tuple[wary.Client, int]]:
    """Yields a client of a fresh server, with storage on, and the server's process id."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command = [program, "--listen=127.0.0.1:0", f"--data_dir={folder}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server:
            try:
                line = server.stdout.readline()
                if not line.startswith("listening on "):
                    log.seek(0)
                    sys.exit(f"{program} did not start: {log.read()}")
                with wary.Client(line.split()[-1]) as client:
                    yield client, server.pid
            finally:
                server.kill()


class TimedSession:
    """A controller that steps a session, at PERIOD from a given step on."""

    def __init__(self, task: Task, loop: wary.ControlLoop, pid: int, paced_from: int) -> None:
        self._task, self._loop, self._pid, self._paced_from = task, loop, pid, paced_from
        self._due = 0.0
        self._cpu_before: list[float] = []  # The server's total, as each step was sent.
        self._replies: list[float] = []

    def __call__(self, step: int, reading: Array, starting: bool) -> Array:
        known = self._task.setpoints(step)
        preview = wary.Preview(setpoint=known) if self._task.plant.previewed else None
        if step >= self._paced_from:
            time.sleep(max(self._due - time.perf_counter(), 0))
        self._cpu_before.append(cpu_seconds(self._pid))
        sent = time.perf_counter()
        command = self._loop.step(
            reading, setpoint=known[0], preview=preview, episode_start=starting
        )
        self._replies.append(time.perf_counter() - sent)
        self._due = sent + PERIOD
        if step > 0 and command.error and command.error.code == grpc.StatusCode.INVALID_ARGUMENT:
            print(f"step {step} counts as a runaway: {command.error}", file=sys.stderr)
            return np.nan * command.action
        return command.reply.action

    def timings(self, baseline_seconds: float) -> Figures:
        cpu = np.diff([*self._cpu_before, cpu_seconds(self._pid)])
        figures = {"CPU per step, ms": 1e3 * cpu.mean(), CPU: cpu.mean() / baseline_seconds}
        if self._paced_from < self._task.steps:
            paced = self._replies[self._paced_from :]
            figures[PACED_CPU] = (
                cpu[self._paced_from :].mean() / baseline_seconds if paced else np.inf
            )
            figures[REPLY] = 1e3 * np.percentile(paced, 99) if paced else np.inf
        return figures


def race(plant: Plant, seed: int, flags: argparse.Namespace) -> Figures:
    task = Task(plant, seed)
    nmpc = Nmpc(task)
    lead_in = plant.learning_steps % plant.episode_steps if plant.episode_steps else LEAD_IN
    theirs = task.play(nmpc, max(plant.learning_steps - lead_in, 0))
    scored = slice(-plant.scored_steps, None)
    seconds = float(np.mean(nmpc.seconds[scored]))
    figures = {
        "NMPC's cost per step": theirs.cost,
        "IPOPT's CPU per step, ms": 1e3 * seconds,
        "IPOPT's iterations per step": np.mean(nmpc.iterations[scored]),
        "IPOPT's unsolved steps": nmpc.unsolved,
    }
    if flags.nmpc_only:
        return figures

    paced_from = {"all": 0, "scored": plant.learning_steps, "none": task.steps}[flags.pace]
    with serving(flags.program) as (client, pid):
        created = client.create_session(dataclasses.replace(plant.config, seed=seed))
        with client.attach(created.session_id, deadline=60) as loop:
            session = TimedSession(task, loop, pid, paced_from)
            ours = task.play(session)
            figures |= session.timings(seconds)
    figures[COST] = ours.cost / theirs.cost if np.isfinite(theirs.cost) else np.inf
    if plant.crashes:
        figures["crashes, learning included"] = ours.crashes
    return figures


def print_rows(name: str, plant: Plant, runs: dict[int, Figures]) -> None:
    targets = {CPU: 0.5, PACED_CPU: 0.5, REPLY: 2}
    if len(plant.config.states) > 6:
        targets |= {REPLY: 10, COST: 1.25}
    for label in next(iter(runs.values())):
        values = {seed: figures[label] for seed, figures in runs.items()}
        median, worst = np.median(list(values.values())), max(values, key=values.__getitem__)
        verdict = ""
        if bound := targets.get(label):
            verdict = f"median ≤ {bound}: {'pass' if median <= bound else '**miss**'}"
        cells = [name, label, len(runs), f"{median:.4g}", f"{values[worst]:.4g} ({worst})", verdict]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--plants", nargs="+", choices=PLANTS, default=list(PLANTS), help="default: all")
    add("--seeds", nargs="+", type=int, default=[1], help="default: 1")
    built = Path(__file__).resolve().parents[2] / "build/bin/wary-server"
    add("--program", type=Path, default=built, help="default: build/bin/wary-server")
    add("--pace", choices=["scored", "all", "none"], default="scored", help="the steps at 50 Hz")
    add("--nmpc_only", action="store_true", help="leave Wary out")
    overrides = ["learning_steps", "scored_steps", "horizon"]
    for field in overrides:
        add(f"--{field}", type=int, help="default: the plant's own")
    flags = parser.parse_args()
    changes = {k: getattr(flags, k) for k in overrides if getattr(flags, k) is not None}
    if any(value < 1 for value in changes.values()):
        parser.error("a number of steps must be at least 1")
    if not (flags.nmpc_only or flags.program.is_file()):
        parser.error(f"{flags.program} is not there: ./run build makes it")

    print("| Plant | Figure | Runs | Median | Worst (seed) | Target |\n|---|---|---|---|---|---|")
    for name in flags.plants:
        plant = dataclasses.replace(PLANTS[name](), **changes)
        print_rows(name, plant, {seed: race(plant, seed, flags) for seed in flags.seeds})


if __name__ == "__main__":
    main()
