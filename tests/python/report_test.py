"""What the pages of `wary train` and `wary watch` say, against the plant that they describe."""

import dataclasses
import datetime
import html
import math
import os
import shutil
import subprocess

import numpy as np
import pytest
from conftest import BIN
from pipe import CONFIG, Pipe, command, embedded, incumbent, refusal

START = datetime.datetime(2026, 3, 1, 23, 30, tzinfo=datetime.timezone.utc)


def write_log(path, rows):
    lines = [
        f"{START + datetime.timedelta(seconds=2 * k):%Y-%m-%d %H:%M:%S},{level},{valve}\n"
        for k, (level, valve) in enumerate(rows)
    ]
    path.write_text("time,level,valve\n" + "".join(lines))
    return path


def check_forecasts(run, levels):
    """`levels` are the readings, from step 1 on."""
    (response,) = run["responses"]
    (mean,), (lower,), (upper,) = response["mean"], response["lower"], response["upper"]
    true = [7.5 * max(1 - math.exp((7 - k) / 15), 0) for k in range(len(mean))]
    assert response["change"] == 5
    assert mean == pytest.approx(true, abs=0.4)
    assert true[-1] > 7.1
    assert (np.array(lower) < true).all()
    assert (np.array(upper) > true).all()

    assert len(run["hindcasts"]) > 5
    for hindcast in run["hindcasts"]:
        happened = [levels[step["step"] - 1] for step in hindcast["steps"]]
        assert [step["state"][0] for step in hindcast["steps"]] == happened
        assert len(happened) > 40
        assert hindcast["mean"][0] == pytest.approx(happened[1:], abs=0.6)
    assert run["outlook"]["mean"][0][-1] == pytest.approx(50, abs=0.3)


def test_a_log_with_dither_is_ready_and_its_page_has_its_dates(server, client, tmp_path):
    client.create_session(dataclasses.replace(CONFIG, period_seconds=None), "pipe")
    rows, page = list(incumbent(3000, dither=5)), tmp_path / "page.html"
    log = write_log(tmp_path / "log.csv", rows)
    command(server, "train", "--session=pipe", log, f"--report={page}")
    run = embedded(page, "run")
    assert run["verdict"]["headline"] == "Ready to hand over"
    assert run["notes"] == []
    assert (run["period"], run["overview"][0]["time"]) == (2, START.timestamp())
    check_forecasts(run, [level for level, _ in rows])
    spells = {row["status"]: row for row in run["conditions"]}
    assert spells["learning"]["first"] == 1 < spells["nominal"]["first"]

    # Thinning loses no extreme.
    assert run["stride"] == 2
    assert np.max([step["greatest"] for step in run["overview"]], axis=0) == pytest.approx(
        np.max(rows, axis=0)
    )
    # The copy is gone, and the session learned the log once.
    assert [session.session_id for session in client.list_sessions()] == ["pipe"]
    assert client.get_session("pipe").report.steps == 3000


def test_a_log_without_dither_is_not_ready(server, client, tmp_path):
    client.create_session(CONFIG, "pipe")
    log, page = write_log(tmp_path / "log.csv", incumbent(500, dither=0)), tmp_path / "page.html"
    for path, cause in (
        (log, "would overwrite the log"),
        (tmp_path / "no/page.html", "cannot write"),
    ):
        code, message = refusal(server, "train", "--session=pipe", log, f"--report={path}")
        assert code == 2
        assert cause in message
    assert client.get_session("pipe").report.steps == 0

    command(server, "train", "--session=pipe", log, f"--report={page}")
    assert embedded(page, "run")["verdict"]["headline"] == "Not ready to hand over"
    assert "dither" in embedded(page, "session")["report"]["advice"][0]


def watch(server, page, steps):
    words = [BIN / "wary", "watch", "pipe", f"--steps={steps}", f"--report={page}"]
    process = subprocess.Popen([*words, f"--server={server.address}"], stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_a_watch_puts_each_proposal_beside_the_action_of_its_own_step(server, client, tmp_path):
    client.create_session(dataclasses.replace(CONFIG, mode="watch"), "pipe")
    loop, page = client.attach("pipe", deadline=60), tmp_path / "page.html"
    levels, valves = np.array(list(incumbent(1500, dither=5))).T
    with watch(server, page, len(levels)) as process:
        proposals = [
            loop.step(level, applied_action=applied).reply.action[0]
            for level, applied in zip(levels, [40, *valves], strict=False)
        ]
        process.communicate()
    run = embedded(page, "run")
    assert run["verdict"]["headline"] == "Ready to hand over"
    assert [step["proposal"][0] for step in run["overview"]] == proposals
    assert [step["action"][0] for step in run["overview"]][:-1] == list(valves[:-1])
    check_forecasts(run, levels)

    moves = np.diff(valves[:-1])
    assert run["wary"]["steps"] == 0
    assert run["incumbent"]["travel"] == pytest.approx([abs(moves).sum()])
    assert run["incumbent"]["reversals"] == [(moves[1:] * moves[:-1] < 0).sum()]
    assert run["incumbent"]["squared_error"] == pytest.approx([((levels - 50) ** 2).sum()])


def test_a_session_that_is_lost_gets_no_verdict(server, client, tmp_path):
    client.create_session(CONFIG, "pipe")
    page = tmp_path / "page.html"
    with watch(server, page, 1000) as process:
        Pipe().drive(client.attach("pipe", deadline=60), 50)
        client.delete_session("pipe")
        process.communicate()
    assert process.returncode == 4
    assert embedded(page, "run")["verdict"]["headline"].startswith("No verdict")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize("rows", [0, 400])
def test_a_browser_draws_the_whole_page_and_keeps_names_as_text(server, client, tmp_path, rows):
    name, page = "</script><img src=x>{{run}}", tmp_path / "page.html"
    level = dataclasses.replace(CONFIG.states[0], name=name)
    client.create_session(dataclasses.replace(CONFIG, states=[level]), name)
    if rows:
        log = write_log(tmp_path / "log.csv", incumbent(rows, dither=5))
        words = ["train", f"--session={name}", log, f"--signal={name}=level"]
    else:
        words = ["watch", name, "--seconds=0"]
    command(server, *words, f"--report={page}")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    flags += ["--disable-component-update", f"--user-data-dir={tmp_path / 'browser'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    drawn = subprocess.run(["chromium", *flags, page], capture_output=True, text=True, check=True)
    body = drawn.stdout.rpartition("</script>")[2]
    assert f">{html.escape(name)}</h1>" in body
    assert "<img" not in body
    assert ("<canvas" in body) == bool(rows)
    assert ">Steady state</th>" in body  # The last thing that it draws.
