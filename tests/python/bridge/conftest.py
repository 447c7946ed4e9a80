"""Fixtures for the bridge's tests."""

import subprocess

import pytest

from bridge.counterparts import HERE, Broker, ModbusPlc, OpcUaPlc


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Under pytest-xdist, one worker starts the OPC UA server for all the tests that need it."""
    for item in items:
        if "opcua" in item.name and config.pluginmanager.hasplugin("xdist"):
            item.add_marker(pytest.mark.xdist_group("opcua"))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """NAME.pem and NAME.key, each signed by itself. Only a stranger's is for another host."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in "server", "client", "stranger":
        host = "DNS:elsewhere.invalid" if name == "stranger" else "IP:127.0.0.1"
        command = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -out {name}.pem "
            f"-keyout {name}.key -addext subjectAltName=URI:urn:{name},{host} "
            "-addext keyUsage=digitalSignature,nonRepudiation,keyEncipherment,dataEncipherment,"
            "keyCertSign -addext extendedKeyUsage=serverAuth,clientAuth"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def modbus_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("modbus") / "plc"
    subprocess.run(["cc", HERE / "modbus_plc.c", "-o", program, "-lmodbus"], check=True)
    return program


@pytest.fixture(scope="session")
def opcua_plc(certificates):
    """One for all the tests, because it takes seconds to start."""
    plc = OpcUaPlc(certificates)
    yield plc
    plc.close()


@pytest.fixture
def plc(request, tmp_path):
    """The counterpart for the protocol that the test gives as this parameter."""
    if request.param == "opcua":
        plc = request.getfixturevalue("opcua_plc")
        plc.show(kelvin=450, applied=1000, setpoint=450, auto=1, room=None)
        plc.writes, plc.inputs = [], {}
        yield plc
        return
    if request.param == "mqtt":
        plc = Broker(tmp_path)
    else:
        program = request.getfixturevalue("modbus_program")
        plc = ModbusPlc(tmp_path, program, serial=request.param == "modbus-rtu")
    yield plc
    plc.close()
