"""Payloads, old values, TLS and the shortest file, against mosquitto."""

import json
import re
import signal
import subprocess
import time

import pytest
from conftest import BIN, free_port

import wary
from bridge import rig
from bridge.counterparts import PATIENCE, Broker, until
from bridge.rig import CONFIG, on
from wary.bridge.outputs import Status
from wary.bridge.tags import PlantError

JSON = {"field": "a.1.v"}
QUALITY = {"field": "v", "quality_field": "q"}
TIMED = {"field": "v", "time_field": "t"}


def one_tag(broker, **tag):
    return {
        "session": "oven",
        "period_seconds": PATIENCE,
        "source": broker.tags()["source"],
        "signals": {"x": {"address": "in/x", **tag}, "mark": "in/mark"},
    }


def receive(plan, broker, payload):
    """Returns what the tag x reads once that payload has come."""
    x, mark = (signal.tag for signal in plan.signals.values())
    plan.link.forget([mark])
    broker.client.publish("in/x", payload)
    broker.client.publish("in/mark", 1)
    assert plan.link.await_values([mark], PATIENCE)
    value = plan.link.read([x])[x]
    return str(value) if isinstance(value, PlantError) else value


@on("mqtt")
def test_reads_payloads(plc, tmp_path):
    now = time.time()
    cases = [
        ({}, b"\xef\xbb\xbf 4.5e2\r\n", 450),
        ({}, "TRUE", 1),
        ({"raw": [4, 20], "scaled": [0, 100]}, "8", 25),
        ({"valid": [0, 100]}, "-999", "is outside its valid range"),
        ({}, "nan", "is not a finite number"),
        ({}, "", "is not a number"),
        ({}, b"\xff\x00", "is not a number"),
        ({}, "4,5", "is not a number"),
        ({}, "1" * (1 << 21), "has a message beyond the limit of 1048576 bytes"),
        ({}, '{"v": 1}', "is not a number; for JSON, give its field"),
        (JSON, '{"a": [0, {"v": "7.5"}]}', 7.5),
        (JSON, '{"a": [0, {"v": null}]}', "is not a number"),
        (JSON, '{"a": "text"}', "has no field a.1.v"),
        (JSON, "[" * 100000, "has a message that is not JSON"),
        (QUALITY, '{"v": 3, "q": "Good"}', 3),
        (QUALITY, '{"v": 3, "q": 0}', "has a bad quality"),
        (TIMED, json.dumps({"v": 3, "t": 1000 * now}), 3),
        (TIMED, json.dumps({"v": 3, "t": time.strftime("%FT%TZ", time.gmtime(now))}), 3),
        (TIMED, '{"v": 3, "t": 1e9}', "is stale: its time is more than 180 s from now"),
        (TIMED, '{"v": 3, "t": "noon"}', "has a time that is neither Unix time nor ISO 8601"),
    ]
    for tag, payload, expected in cases:
        with rig.linked(tmp_path, one_tag(plc, **tag)) as plan:
            assert receive(plan, plc, payload) == expected


@on("mqtt")
def test_a_bad_message_replaces_a_good_one_but_another_kind_does_not(plc, tmp_path):
    with rig.linked(tmp_path, one_tag(plc, **QUALITY)) as plan:
        assert receive(plan, plc, '{"v": 3, "q": "ok"}') == 3
        assert receive(plan, plc, '{"other": 1}') == 3
        assert receive(plan, plc, '{"v": 4, "q": "bad"}') == "has a bad quality"


@on("mqtt")
def test_never_acts_on_a_retained_or_used_reading(server, client, plc, tmp_path):
    rig.train(client)
    for name, value in plc.shown.items():
        plc.client.publish(f"oven/{name}", value, retain=True)
    plc.sync()
    file = rig.settings(server, plc, 0.2)
    code, text = rig.run(tmp_path, file, "--check")
    assert code == 1
    assert "WRONG  oven: signals.kelvin (oven/kelvin) has only a retained message" in text

    with rig.running(tmp_path, file):
        until(lambda: plc.written("status").count(Status.NO_READING) > 3)
        assert client.get_session("oven").sequence == 0
        readings = 0
        while not plc.written("watts"):
            plc.show(kelvin=450 + readings)
            readings += 1
            mark = len(plc.writes)
            until(lambda mark=mark: len(plc.written("status", mark)) > 4)
        assert len(plc.written("watts")) <= readings


@on("mqtt")
def test_does_not_keep_waiting_for_a_dead_sensor(server, client, plc, tmp_path, monkeypatch):
    client.create_session(wary.Config([*CONFIG.states, wary.Signal("x")], CONFIG.actions), "oven")
    file = rig.settings(server, plc, PATIENCE)
    file["signals"]["x"] = "in/x"
    with rig.linked(tmp_path, file) as plan:
        run, wait, awaited = rig.Lockstep(plan, plc), plan.link.await_values, []

        def wait_for_the_first(tags, seconds):
            awaited.append(len(tags))
            return wait(tags[:1], seconds)

        monkeypatch.setattr(plan.link, "await_values", wait_for_the_first)
        run.periods(5)
        plc.client.publish("in/x", 1)
        run.periods(2)
    assert awaited == [2, 2, 2, 1, 1, 1, 2]


@on("mqtt")
def test_writes_json_and_retains_nothing(plc, tmp_path):
    file = one_tag(plc) | {
        "heartbeat": {"address": "oven/out", "field": "wary.beat"},
        "status": {"address": "oven/out", "field": "wary.status"},
    }
    with rig.linked(tmp_path, file) as plan:
        assert plan.link.write({plan.heartbeat: 7.0, plan.status: 0.5}, float("inf")) == {}
        assert plan.link.write({plan.heartbeat: 8}, time.monotonic() - 1)
    plc.sync()
    assert until(lambda: plc.written("out")) == [{"wary": {"beat": 7, "status": 0.5}}]
    plc.client.subscribe("oven/out")
    plc.sync()
    assert len(plc.writes) == 1


@on("mqtt")
def test_the_shortest_file_watches_and_then_controls(server, client, plc, tmp_path):
    client.create_session(CONFIG, "oven")
    file = f"""
        server: {server.address}
        session: oven
        period_seconds: 0.1
        source: mqtt://127.0.0.1:{plc.port}
        signals: {{kelvin: oven/kelvin, watts: oven/watts}}
    """
    oven = rig.Oven()

    def step(incumbent):
        if incumbent:  # It sends its command only until the bridge has heard it.
            plc.client.publish("oven/watts", 987)
        plc.client.publish("oven/kelvin", oven.heat(987))
        time.sleep(0.05)

    with rig.running(tmp_path, file) as bridge:
        until(lambda: step(True) or client.get_session("oven").sequence > 2)
        until(lambda: step(False) or client.get_session("oven").sequence > 12)
        assert set(plc.written("watts")) == {987}
        client.update_session("oven", mode="control")
        until(lambda: step(False) or len(set(plc.written("watts"))) > 1)
        bridge.send_signal(signal.SIGINT)
        assert bridge.wait(PATIENCE) == 0


def test_verifies_the_broker_and_logs_in(server, client, certificates, tmp_path, monkeypatch):
    client.create_session(CONFIG, "oven")
    (tmp_path / "secret").write_bytes(b"ses ame\r\n")
    users = tmp_path / "users"
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "wary", "ses ame"], check=True)
    ports = {"server": free_port(), "stranger": free_port()}
    listeners = "".join(
        f"listener {port} 127.0.0.1\npassword_file {users}\nrequire_certificate true\n"
        f"cafile {certificates}/client.pem\n"
        f"certfile {certificates}/{name}.pem\nkeyfile {certificates}/{name}.key\n"
        for name, port in ports.items()
    )
    good = {
        "address": f"mqtts://127.0.0.1:{ports['server']}",
        "tls_ca": f"{certificates}/server.pem",
        "tls_cert": f"{certificates}/client.pem",
        "tls_key": f"{certificates}/client.key",
        "username": "wary",
        "password_file": "secret",
    }
    elsewhere = {"address": f"mqtts://127.0.0.1:{ports['stranger']}"}
    stranger = {"tls_ca": f"{certificates}/stranger.pem"}
    monkeypatch.setenv("SECRET", "wrong")
    broker = Broker(tmp_path, listeners)

    def complaint(**changes):
        source = {key: value for key, value in (good | changes).items() if value}
        with rig.linked(tmp_path, one_tag(broker) | {"source": source}) as plan:
            return str(plan.link.down) if plan.link.down else receive(plan, broker, "5")

    try:
        assert complaint() == 5
        assert "certificate verify failed" in complaint(**stranger)
        assert "certificate verify failed" in complaint(tls_ca=None)
        assert "mismatch" in complaint(**elsewhere, **stranger)
        # The wording depends on where the handshake is cut, but the client must notice.
        assert "in time" not in complaint(tls_cert=None, tls_key=None)
        assert "not authori" in complaint(password_file=None, password_env="SECRET").lower()
    finally:
        broker.close()


@on("mqtt")
@pytest.mark.parametrize("stalled", ["bridge", "broker"])
def test_a_stall_is_a_gap_and_then_control_goes_on(server, client, plc, tmp_path, stalled):
    rig.train(client)
    file = rig.settings(server, plc, 0.1) | {"log": "oven.csv"}
    with (
        rig.Live(plc, 0.1) as live,
        rig.running(tmp_path, file) as bridge,
    ):
        until(lambda: len(plc.written("heartbeat")) > 10)
        process = bridge if stalled == "bridge" else plc.process
        process.send_signal(signal.SIGSTOP)
        live.steps(10)
        mark = len(plc.writes)
        process.send_signal(signal.SIGCONT)
        until(lambda: len(plc.written("heartbeat", mark)) > 3)
        assert client.get_session("oven").sequence > len(plc.written("heartbeat"))
    train = [BIN / "wary", "train", f"--server={server.address}", "--session=copy", "oven.csv"]
    client.create_session(CONFIG, "copy")
    printed = subprocess.check_output(train, cwd=tmp_path, text=True)
    assert stalled == "broker" or int(re.search(r"Breaks +(\d+)", printed)[1]) > 0
