"""FMUs of both versions, which the tests compile."""

import csv
import re
import signal
import subprocess
import zipfile
from pathlib import Path

import fmpy
import numpy as np
import pytest
from conftest import BIN

import wary
from bridge import rig
from bridge.counterparts import HERE, PATIENCE, until
from bridge.rig import CONFIG

# In the order of their value references.
VARIABLES = [
    ("kelvin", "output", None),
    ("applied", "output", None),
    ("watts", "input", 1000),
    ("dither", "input", 0),
    ("heartbeat", "input", 0),
    ("setpoint", "input", 450),
    ("fail_at", "parameter", 1e300),
    ("end_at", "parameter", 1e300),
    ("room", "output", None),
    ("draught", "parameter", 0),
]


def description(version):
    variables = ""
    for reference, (name, causality, start) in enumerate(VARIABLES):
        kind = [["Real", "Float64"], ["Integer", "Int32"]][name == "heartbeat"][version - 2]
        changes = "fixed" if causality == "parameter" else "discrete"
        about = f'name="{name}" valueReference="{reference}" causality="{causality}"'
        about += f' variability="{changes}"'
        start = "" if start is None else f'start="{start}"'
        variables += (
            f"<ScalarVariable {about}><{kind} {start}/></ScalarVariable>"
            if version == 2
            else f"<{kind} {about} {start}/>"
        )
    token = "guid" if version == 2 else "instantiationToken"
    return f"""<fmiModelDescription fmiVersion="{version}.0" modelName="oven" {token}="oven">
        <CoSimulation modelIdentifier="oven"/><DefaultExperiment startTime="10" stopTime="610"/>
        <ModelVariables>{variables}</ModelVariables><ModelStructure/></fmiModelDescription>"""


@pytest.fixture(scope="module", params=[2, 3], ids=["fmi2", "fmi3"])
def fmu(request, tmp_path_factory):
    folder, version = tmp_path_factory.mktemp("fmu"), request.param
    source = (HERE / "oven_fmu.c").read_text()
    # The standard's own headers, which FMPy carries, list the functions that an FMU must have.
    header = (Path(fmpy.__file__).parent / f"c-code/fmi{version}Functions.h").read_text()
    for name in re.findall(rf"#define (fmi{version}\w+) +fmi{version}FullName", header):
        if not re.search(rf"\b{name}\b", source):
            source += f"int {name}() {{ return 0; }}\n"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "oven.so"]
    subprocess.run(compiler, input=source, text=True, check=True)
    with zipfile.ZipFile(folder / "oven.fmu", "w") as archive:
        platform = fmpy.platform if version == 2 else fmpy.platform_tuple
        archive.write(folder / "oven.so", f"binaries/{platform}/oven.so")
        archive.writestr("modelDescription.xml", description(version))
    return folder / "oven.fmu"


def file_of(server, fmu, **source):
    return {
        "server": server.address,
        "session": "oven",
        "period_seconds": 2,
        "source": {"address": str(fmu), **source},
        "signals": {"kelvin": "kelvin", "watts": "watts"},
        "log": "oven.csv",
    }


def logged(folder, column):
    with (folder / "oven.csv").open() as log:
        return np.array([float(row[column]) for row in csv.DictReader(log)])


def uniform_heat():
    """oven_fmu.c's oven. It returns the reading twice, since a log has no more."""
    state = {"random": 1, "kelvin": 450, "sensor": 450}

    def noise(size):
        state["random"] = (state["random"] * 1664525 + 1013904223) % 2**32
        return size * (state["random"] / 2**31 - 1)

    def heat(watts):
        state["kelvin"] += 0.003 * watts - 0.02 * (state["kelvin"] - 300) + noise(0.1)
        state["sensor"] += 0.2 * (state["kelvin"] - state["sensor"])
        return (state["sensor"] + noise(0.2),) * 2

    return heat


def test_is_controlled_from_its_file_and_the_yaml_alone(server, fmu, tmp_path):
    file = file_of(server, fmu, stop_seconds=1000, start_values={"heartbeat": -1})
    file["config"] = {
        "states": [{"name": "kelvin", "scale": 5, "target": 470}],
        "actions": [{"name": "watts", "min": 0, "max": 2000, "scale": 200}],
    }
    assert rig.run(tmp_path, file)[0] == 0
    assert list(logged(tmp_path, "time")) == list(range(10, 1010, 2))
    assert np.abs(logged(tmp_path, "kelvin")[-100:] - 470).mean() < 1

    file["source"]["stop_seconds"] = 100
    assert rig.run(tmp_path, file)[0] == 0  # Another episode, in the same log.
    train = [BIN / "wary", "train", f"--server={server.address}", "--session=oven", "oven.csv"]
    assert re.search(
        r"Rows +550\nBreaks +1\n", subprocess.check_output(train, cwd=tmp_path, text=True)
    )


def test_goes_from_watch_through_handover_to_its_setpoint(server, client, fmu, tmp_path):
    """The FMU waits while the server is away, so that an outage leaves no mark on the run."""
    client.create_session(CONFIG, "oven")
    file = file_of(server, fmu, stop_seconds=1e9) | {"heartbeat": "heartbeat"}
    file["signals"]["watts"] = {"address": "watts", "applied": "applied", "dither": "dither"}
    with rig.running(tmp_path, file) as bridge:
        until(lambda: client.get_session("oven").sequence > 300)
        until(lambda: client.get_session("oven").report.status == "nominal")
        target = [wary.SignalChange("kelvin", target=470)]
        sequence = client.update_session("oven", mode="control", signals=target).sequence
        until(lambda: client.get_session("oven").sequence > sequence + 200)
        server.kill()
        server.start()
        rows = len(logged(tmp_path, "time"))
        until(lambda: len(logged(tmp_path, "time")) > rows + 20)
        bridge.send_signal(signal.SIGTERM)
        assert bridge.wait(PATIENCE) == 0
    kelvin, watts = logged(tmp_path, "kelvin"), logged(tmp_path, "watts")
    assert set(np.diff(logged(tmp_path, "time"))) == {2}
    [handover] = np.flatnonzero(np.diff(watts) == 0)[:1] + 1  # No bump.
    # If the mode changed just after a step, the session's own first action is the next one.
    handover += watts[handover + 1] == watts[handover]
    direct = rig.error_over_grpc(client, uniform_heat(), watts[:handover], 150)
    ratio = np.abs(kelvin[handover + 1 :][:150] - 470).mean() / direct
    print(f"Error over that of gRPC: {ratio:.3f}")
    assert ratio < 1.2


def test_takes_a_disturbance_and_a_limit_from_the_yaml(server, client, fmu, tmp_path):
    file = file_of(server, fmu, stop_seconds=2000, start_values={"heartbeat": -1, "draught": 30})
    file["signals"]["room"] = "room"
    file["config"] = {
        "states": [{"name": "kelvin", "scale": 5, "target": 470, "limit_max": 465}],
        "actions": [{"name": "watts", "min": 0, "max": 2000, "scale": 200}],
        "disturbances": [{"name": "room", "scale": 15}],
        "risk": 0.01,
    }
    assert rig.run(tmp_path, file)[0] == 0
    session = client.get_session("oven")
    assert session.config.risk == 0.01
    assert session.report.disturbance_responses[0][0].gain == pytest.approx(1, rel=0.3)
    assert np.ptp(logged(tmp_path, "room")) > 50
    assert 462 < logged(tmp_path, "kelvin")[-300:].mean() < 465


def test_ends_when_the_fmu_does(server, client, fmu, tmp_path):
    client.create_session(CONFIG, "oven")
    assert rig.run(tmp_path, file_of(server, fmu, start_values={"end_at": 20}))[0] == 0
    assert client.get_session("oven").sequence == 6
    code, text = rig.run(tmp_path, file_of(server, fmu, start_values={"fail_at": 20}))
    assert (code, "the FMU failed at 20 s" in text) == (1, True)
    assert rig.run(tmp_path, file_of(server, fmu))[0] == 0
    assert logged(tmp_path, "time")[-1] == 608  # Its own stop time ends the last row's step.


def test_names_a_wrong_variable(server, client, fmu, tmp_path):
    client.create_session(CONFIG, "oven")
    for address, complaint in ("wats", "include kelvin, applied, watts"), ("applied", "an input"):
        file = file_of(server, fmu) | {"signals": {"kelvin": "kelvin", "watts": address}}
        code, text = rig.run(tmp_path, file)
        assert (code, complaint in text) == (2, True)
