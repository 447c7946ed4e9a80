"""Types, word orders and refusals, against libmodbus."""

import signal

import pytest

from bridge import rig
from bridge.counterparts import PATIENCE, until
from bridge.rig import CONFIG, on
from wary.bridge.tags import PlantError

# 123456 as a float32 is 47F1 2000.
LAYOUTS = [
    ({}, -2, [0xFFFE]),
    ({"type": "uint16"}, 65534, [0xFFFE]),
    ({"byte_order": "little"}, 0x1234, [0x3412]),
    ({"type": "int32"}, -65537, [0xFFFE, 0xFFFF]),
    ({"type": "uint32", "word_order": "little"}, 0xAABBCCDD, [0xCCDD, 0xAABB]),
    ({"type": "float32"}, 123456, [0x47F1, 0x2000]),
    ({"type": "float32", "word_order": "little"}, 123456, [0x2000, 0x47F1]),
    ({"type": "float32", "byte_order": "little"}, 123456, [0xF147, 0x0020]),
    ({"type": "float32", "word_order": "little", "byte_order": "little"}, 123456, [0x20, 0xF147]),
    ({"type": "float64", "word_order": "little"}, 1.5, [0, 0, 0, 0x3FF8]),
    ({"type": "int64"}, -2, [0xFFFF, 0xFFFF, 0xFFFF, 0xFFFE]),
    ({"raw": [0, 27648], "scaled": [100, 0]}, 25, [20736]),
]


def file_of(plc, **signals):
    return {"session": "s", "period_seconds": 1, "source": plc.tags()["source"], "signals": signals}


@on("modbus-tcp", "modbus-rtu")
def test_reads_and_writes_each_layout(plc, tmp_path):
    signals = {
        f"{table}{i}": {"address": f"{table}:20", **layout}
        for i, (layout, _, _) in enumerate(LAYOUTS)
        for table in ("input", "holding")
    }
    with rig.linked(tmp_path, file_of(plc, **signals)) as plan:
        for i, (_, value, words) in enumerate(LAYOUTS):
            read, written = plan.signals[f"input{i}"].tag, plan.signals[f"holding{i}"].tag
            plc.tell(*(f"input:{20 + k} {word}" for k, word in enumerate(words)))
            assert plan.link.read([read]) == {read: value}
            plc.registers.clear()
            raw = written.encode(value, plan.link.number_format(written))
            assert plan.link.write({written: raw}, float("inf")) == {}
            plc.tell()
            assert plc.registers == {f"holding:{20 + k}": word for k, word in enumerate(words)}


@on("modbus-tcp")
def test_reads_bits_and_never_wraps_a_value_round(plc, tmp_path):
    bits = {f"bit{i}": {"address": "input:20", "bit": i} for i in (0, 2, 15)}
    with rig.linked(tmp_path, file_of(plc, **bits, coil="coil:3", word="holding:20")) as plan:
        *tags, word = (signal.tag for signal in plan.signals.values())
        plc.tell(f"input:20 {0x8001}")
        plan.link.write({tags[-1]: 1}, float("inf"))
        assert list(plan.link.read(tags).values()) == [1, 0, 1, 1]
        with pytest.raises(PlantError, match="cannot hold 32768"):
            word.encode(32768, plan.link.number_format(word))


@on("modbus-tcp", "modbus-rtu")
def test_a_time_out_is_no_reading_and_its_late_answer_is_not_taken(plc, tmp_path):
    with rig.linked(tmp_path, file_of(plc, a="input:20", b="input:21")) as plan:
        a, b = (signal.tag for signal in plan.signals.values())
        plc.tell("input:20 11", "input:21 22")
        plc.process.send_signal(signal.SIGSTOP)
        assert str(plan.link.read([a])[a]) == "got no answer from unit 1"
        plc.process.send_signal(signal.SIGCONT)
        plc.tell()
        assert until(lambda: isinstance(value := plan.link.read([b])[b], float) and value) == 22


@on("modbus-tcp")
def test_a_device_that_hung_up_between_periods_loses_no_reading(plc, tmp_path):
    with rig.linked(tmp_path, file_of(plc, x={"address": "input:0", "type": "uint16"})) as plan:
        plc.kill()
        plc.start()
        assert list(plan.link.read([plan.signals["x"].tag]).values()) == [45000]


@on("modbus-tcp")
def test_check_names_what_is_wrong_and_writes_nothing(server, client, plc, tmp_path):
    client.create_session(CONFIG, "oven")
    file = rig.settings(server, plc, PATIENCE) | {"log": "oven.csv"}
    code, text = rig.run(tmp_path, file, "--check")
    assert (code, text.splitlines()[-1]) == (0, "Nothing is wrong.")
    assert "signals.kelvin (input:0) is 450" in text
    assert "auto (discrete:0) is 1, which is auto" in text

    file["signals"]["kelvin"]["address"] = "input:99"
    file["signals"]["watts"]["raw"] = [0, 40000]
    file |= {"status": "input:9", "heartbeat": "holding:99"}
    code, text = rig.run(tmp_path, file, "--check")
    assert code == 1
    assert sorted(line.split(": ", 1)[1] for line in text.splitlines() if "WRONG" in line) == [
        "heartbeat (holding:99) was refused by the device: it has no such address",
        "signals.kelvin (input:99) was refused by the device: it has no such address",
        "signals.watts (holding:0) cannot hold 2000, which is 40000 as a raw int16",
        "status (input:9) cannot be written: only a coil or a whole holding register can",
    ]
    code, text = rig.run(tmp_path, file)
    assert (code, "cannot hold 2000" in text) == (2, True)
    plc.tell()
    assert (plc.writes, client.get_session("oven").sequence) == ([], 0)
    assert not (tmp_path / "oven.csv").exists()
