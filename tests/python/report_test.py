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

from wary import Config, Preview, Signal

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


def drawn(page):
    """What a browser makes of the page."""
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    flags += ["--disable-component-update", f"--user-data-dir={page.parent / 'browser'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    result = subprocess.run(["chromium", *flags, page], capture_output=True, text=True, check=True)
    return result.stdout.rpartition("</script>")[2]


def test_a_page_has_each_steps_band_price_and_disturbance_and_a_limit_at_risk(
    server, client, tmp_path
):
    air = Signal("air", scale=0.5, band_min=20, band_max=23, limit_min=17, limit_max=25)
    heat = Signal("heat", min=0, max=10, scale=1, weight=0.01, target=0)
    client.create_session(
        Config([air], [heat], disturbances=[Signal("outdoor", scale=3)], period_seconds=900), "pipe"
    )
    loop, page, random = (
        client.attach("pipe", deadline=60),
        tmp_path / "page.html",
        np.random.default_rng(1),
    )
    steps = 900
    k = np.arange(steps + 20)
    outdoor = 10 + 4 * np.sin(k / 15) + random.normal(0, 0.5, len(k)) + 50 * (k >= steps - 3)
    low, price = np.where(k // 48 % 2, 20.0, 18.0), np.where(k // 24 % 2, 0.3, 0.1)
    temperature, rows = 20.0, []
    with watch(server, page, steps) as process:
        for step in range(steps):
            ahead = slice(step, step + 20)
            preview = Preview(band_min=low[ahead], price=price[ahead])
            missing = [1] if step == 500 else None
            reply = loop.step(
                temperature, disturbance=[outdoor[step]], preview=preview, missing=missing
            ).reply
            rows.append((temperature, reply.action[0], reply.limit_risk[0]))
            temperature += 0.1 * (0.5 * outdoor[step] + 3 * reply.action[0] - temperature)
            temperature += random.normal(0, 0.03)
        assert b"outdoor=" in process.communicate()[0]
    run, (temperatures, actions, risks) = embedded(page, "run"), np.array(rows).T
    assert (run["verdict"]["headline"], run["notes"]) == ("A limit is at risk", [])
    seen = {
        key: [row[key][0] for row in run["overview"]]
        for key in ("band_min", "price", "disturbance", "greatest_risk")
    }
    assert seen["band_min"] == list(low[:steps])
    assert seen["price"] == list(price[:steps])
    assert seen["disturbance"] == [*outdoor[:500], None, *outdoor[501:steps]]
    assert seen["greatest_risk"] == pytest.approx(risks)

    outside = temperatures - np.clip(temperatures, low[:steps], 23)
    assert run["wary"]["out_of_band"] == [np.count_nonzero(outside)]
    assert run["wary"]["beyond_limit"] == [((temperatures < 17) | (temperatures > 25)).sum()]
    paid = 4 * outside**2 + 0.01 * actions**2 + price[:steps] * actions
    assert run["latest"][-1]["cost"] == pytest.approx(paid.sum())
    ((mean,),) = (response["mean"] for response in run["disturbance_responses"])
    assert mean == pytest.approx(1.5 * (1 - 0.9 ** np.arange(1, len(mean) + 1)), abs=0.1)
    for hindcast in run["hindcasts"]:
        happened = [step["state"][0] for step in hindcast["steps"][1:]]
        assert hindcast["mean"][0] == pytest.approx(happened, abs=0.4)
    if shutil.which("chromium"):
        body = drawn(page)
        for text in "outdoor +3 → air", "Chance of crossing", "Price of heat", ">Steady state<":
            assert text in body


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
    body = drawn(page)
    assert f">{html.escape(name)}</h1>" in body
    assert "<img" not in body
    assert ("<canvas" in body) == bool(rows)
    assert ">Steady state</th>" in body  # The last thing that it draws.
