"""Mistakes in the file, each of which must be named before anything is written."""

import re
import subprocess
import sys

import pytest
from conftest import ROOT, free_port

import wary
from bridge import rig
from bridge.counterparts import until
from bridge.rig import CONFIG, on
from wary.bridge import plan
from wary.bridge.loop import Loop
from wary.bridge.settings import SetupError

GOOD = """\
server: SERVER
session: oven
period_seconds: 1
source: mqtt://127.0.0.1:1
signals:
  kelvin: oven/kelvin
  watts: oven/watts
"""
MANY = """\
server: SERVER
source: mqtt://127.0.0.1:1
period_seconds: 1
loops:
  - &first
    session: oven
    signals: {kelvin: a/kelvin, watts: a/watts}
  - <<: *first
    session: other
    signals: {kelvin: a/kelvin, watts: b/watts}
"""
MODBUS = GOOD.replace("mqtt", "modbus").replace("oven/kelvin", "input:0")
MODBUS = MODBUS.replace("oven/watts", "holding:0")
CREATING = GOOD.replace("oven\n", "new\n") + "config: {states: [kelvin], actions: [watts]}\n"
SOURCE = "mqtt://127.0.0.1:1"

MISTAKES = [
    (GOOD, GOOD, "", "is empty"),
    (GOOD, GOOD, "- a", ":1: the file must be a mapping"),
    (GOOD, GOOD, "[" * 5000, "nested too deeply"),
    (GOOD, GOOD, "&a {<<: *a}", "must be a mapping"),
    (GOOD, "  kelvin", "\tkelvin", ":6: this is not YAML"),
    (GOOD, "period_seconds", "period", ":3: the file has the unknown key 'period'; did you mean"),
    (GOOD, "period_seconds: 1\n", "", "lacks the key period_seconds"),
    (GOOD, "seconds: 1", "seconds: 1s", ":3: period_seconds is '1s', but must be a number"),
    (GOOD, "seconds: 1", "seconds: 0", "must be above 0"),
    (GOOD, "session: oven", "session:", ":2: session has no value"),
    (GOOD, "watts:", "kelvin:", ":7: signals has the key 'kelvin' twice"),
    (GOOD, "SERVER", "http://SERVER", "must be HOST:PORT"),
    (GOOD, "SERVER", "{address: SERVER, tls_ca: absent}", "server.tls_ca cannot be read"),
    (GOOD, "mqtt:", "tcp:", "must start with mqtt://"),
    (GOOD, ".1:1", ".1:x", "must be SCHEME://HOST"),
    (GOOD, "//", "//me:sesame@", ":4: source must hold no password"),
    (GOOD, SOURCE, f"{{address: '{SOURCE}', password: sesame}}", "must hold no password"),
    (GOOD, SOURCE, f"{{address: '{SOURCE}', password_env: sesame}}", "variable of the environ"),
    (GOOD, SOURCE, f"{{address: '{SOURCE}', tls_ca: x}}", "must start with mqtts://"),
    (GOOD, "oven/kelvin", "oven/#", "must be one topic"),
    (GOOD, "oven/kelvin", "{field: a}", ":6: signals.kelvin lacks the key address"),
    (GOOD, "oven/kelvin", "{address: a, raw: [4, 20]}", "raw and scaled together"),
    (GOOD, "oven/kelvin", "{address: a, raw: [4, 4], scaled: [0, 1]}", "two different numbers"),
    (GOOD, "oven/kelvin", "{address: a, factor: 0}", "a factor of 0"),
    (GOOD, "oven/kelvin", "{address: a, type: int16}", "unknown key 'type'"),
    (GOOD, "kelvin:", "celsius:", "is no signal of the session; its signals are kelvin, watts"),
    (GOOD, "  watts: oven/watts\n", "", "signals lacks the session's watts"),
    (GOOD, "oven/kelvin", "{address: a, safe: 0}", "signals.kelvin.safe is only for an action"),
    (GOOD, "oven/watts", "{address: a, setpoint: b}", "is only for a state"),
    (GOOD, "oven/watts", "{address: a, safe: -1}", "must lie within the action's limits"),
    (GOOD, "oven/watts", "{address: a, dither: true}", "must be an address"),
    (GOOD, "  kelvin: oven/kelvin\n  watts: oven/watts", " {}", "signals has nothing in it"),
    (GOOD, "signals", "config: absent.yaml\nsignals", "absent.yaml: No such file"),
    (GOOD, "oven/watts", "oven/kelvin", "would be written over signals.kelvin"),
    (GOOD, "oven/watts", "{address: a, dither: a}", "to the same place"),
    (GOOD, "signals", "status: {address: oven/watts, field: s}\nsignals", "to the same place"),
    (GOOD, "signals", "log: bridge.yaml\nsignals", "exists and has other columns"),
    (GOOD, "signals", "log: absent/log.csv\nsignals", "no such folder"),
    (MANY, "b/watts", "a/watts", "would be written to the same place as loops[0].signals.watts"),
    (MANY, "session: other", "log: x", "is also the session of loops[0]"),
    (MANY, "loops", "status: s\nloops", "belongs in each of loops"),
    (CREATING, "[watts]", "[{name: watts, min: 1, max: 0}]", ":8: config is wrong"),
    (CREATING, "[watts]", "[watts], mode: auto", "must be one of control, watch, frozen"),
    (CREATING, "[watts]", "[power]", "is no signal of the session"),
    (MODBUS, "input:0", "30001", "30001 is input:0"),
    (MODBUS, "input:0", "{address: 'input:0', type: real}", "must be one of int16"),
    (MODBUS, "input:0", "{address: 'input:65535', type: int32}", "beyond 65535"),
    (MODBUS, "holding:0", "{address: 'holding:0', type: int32, dither: 'holding:1'}", "same place"),
]


def build(folder, text, server):
    """Does all that comes before a connection to the plant."""
    return [
        Loop(each) for each in plan.load(rig.save(folder, text.replace("SERVER", server.address)))
    ]


def test_names_each_mistake(server, client, tmp_path):
    for session in "oven", "other":
        client.create_session(CONFIG, session)
    for text, old, new, complaint in MISTAKES:
        with pytest.raises(SetupError, match=re.escape(complaint)) as refusal:
            build(tmp_path, text.replace(old, new), server)
        assert "sesame" not in str(refusal.value)
    assert len(client.list_sessions()) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_a_file_as_editors_save_it(tmp_path, encoding):
    text = GOOD.replace("oven/watts", "off  # °C").replace("seconds: 1", "Seconds: 1e-1")
    path = tmp_path / "bridge.yaml"
    path.write_text(text.replace("SERVER", "127.0.0.1:1"), encoding=encoding, newline="\r\n")
    [loop] = plan.load(path)
    assert (loop.period, loop.signals["watts"].tag.address) == (0.1, "off")


def test_loops_share_connections_and_a_new_session_watches(server, client, tmp_path):
    for session in "oven", "other":
        client.create_session(CONFIG, session)
    first, second = (loop.plan for loop in build(tmp_path, MANY, server))
    assert (first.link, first.client) == (second.link, second.client)
    build(tmp_path, CREATING, server)
    config = client.get_session("new").config
    assert (config.mode, config.period_seconds) == ("watch", 1)


def test_the_files_in_the_reference_are_sound(tmp_path, certificates, monkeypatch):
    """But for the FMU's, which would need its model."""
    monkeypatch.setenv("MQTT_PASSWORD", "sesame")
    for name, file in {
        "wary.pem": "client.pem",
        "wary.key": "client.key",
        "plc.der": "server.pem",
    }.items():
        (tmp_path / name).symlink_to(certificates / file)
    examples = re.findall(
        r"```yaml file=(?!fmu).*?\n(.*?)```", (ROOT / "docs/bridge.md").read_text(), re.S
    )
    assert len(examples) == 6
    for text in examples:
        assert plan.load(rig.save(tmp_path, text))


def test_reaches_a_server_with_tls_and_a_token(start_server, certificates, tmp_path):
    (tmp_path / "token").write_text("s" * 32)
    (tmp_path / "oven.yaml").write_text("{states: [kelvin], actions: [watts]}")
    cert, key = certificates / "server.pem", certificates / "server.key"
    server = start_server(
        f"--tls_cert={cert}", f"--tls_key={key}", f"--token_file={tmp_path}/token"
    )
    text = GOOD.replace("SERVER", f"{{address: 'SERVER', tls_ca: {cert}}}") + "config: oven.yaml"
    with pytest.raises(wary.Error, match="UNAUTHENTICATED"):
        build(tmp_path, text, server)
    [loop] = build(tmp_path, text.replace("}", ", token_file: token}"), server)
    assert loop.plan.client.get_session("oven").config.mode == "watch"


def test_exit_codes(server, tmp_path):
    text = GOOD.replace("SERVER", server.address).replace(".1:1\n", f".1:{free_port()}\n")
    assert rig.run(tmp_path, text + "colour: red")[0] == 2
    assert rig.run(tmp_path, text)[0] == 4
    code, printed = rig.run(tmp_path, text, "--check")
    assert (code, printed.count("WRONG"), "Connection refused" in printed) == (1, 2, True)


def test_needs_no_other_protocol_and_names_a_missing_library(tmp_path):
    def complaint(*absent):
        code = f"import sys; sys.modules.update(dict.fromkeys({absent}));"
        code += "from wary.bridge.main import main; main()"
        path = rig.save(tmp_path, GOOD.replace("SERVER", "127.0.0.1:1") + "auto: a/#")
        return subprocess.run(
            [sys.executable, "-c", code, path], capture_output=True, text=True
        ).stderr

    assert "auto must be one topic" in complaint("asyncua", "cryptography", "fmpy", "pymodbus")
    assert "extra [mqtt]" in complaint("paho")
    assert "needs PyYAML" in complaint("yaml")


@on("mqtt")
def test_may_start_before_the_server(server, client, plc, tmp_path):
    rig.train(client)
    server.kill()
    with rig.Live(plc, 0.1), rig.running(tmp_path, rig.settings(server, plc, 0.1, safe=0)):
        until(lambda: plc.written("status").count(5) > 3)
        assert not plc.written("watts")
        server.start()
        until(lambda: plc.written("heartbeat"))
