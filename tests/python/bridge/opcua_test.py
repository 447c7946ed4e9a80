"""Quality, age, types and security, against node-opcua."""

import pytest

from bridge import rig
from bridge.rig import on
from wary.bridge.tags import PlantError

pytestmark = on("opcua")


def file_of(plc, source=None, **signals):
    source = {"address": plc.tags()["source"], "timeout_seconds": 30, **(source or {})}
    return {"session": "s", "period_seconds": 1, "source": source, "signals": signals}


def test_a_bad_or_old_value_is_no_reading(plc, tmp_path):
    timed = {"address": "ns=2;s=kelvin", "max_age_seconds": 100}
    others = {"absent": "ns=2;s=absent", "lost": "nsu=urn:lost;s=kelvin", "text": "i=2261"}
    with rig.linked(tmp_path, file_of(plc, x=timed, **others)) as plan:

        def read(name, *lines):
            plc.tell(*lines)
            tag = plan.signals[name].tag
            return str(plan.link.read([tag])[tag])

        assert read("x", "kelvin 451") == "451.0"
        assert read("x", "kelvin 452 BadSensorFailure") == "has the status BadSensorFailure"
        assert "UncertainLastUsableValue" in read("x", "kelvin 453 UncertainLastUsableValue")
        assert read("x", "kelvin 454 Good 200") == "is stale: its time is more than 100 s from now"
        assert read("absent") == read("lost") == "has the status BadNodeIdUnknown"
        assert read("text") == "is not a number"


def test_writes_in_the_type_of_the_node(plc, tmp_path):
    names = "watts", "dither", "kelvin"
    with rig.linked(tmp_path, file_of(plc, **{n: f"ns=2;s={n}" for n in names})) as plan:
        watts, dither, kelvin = (signal.tag for signal in plan.signals.values())
        form = plan.link.number_format
        raws = {
            watts: watts.encode(0.1, form(watts), 0, 0.1),
            dither: dither.encode(-2.6, form(dither)),
        }
        assert plan.link.write(raws, float("inf")) == {}
        values = plan.link.read([watts, dither])
        assert 0.0999999 < values[watts] <= 0.1  # The nearest float32 is above.
        assert values[dither] == -3
        with pytest.raises(PlantError, match="may not be written"):
            form(kelvin)


def test_signs_encrypts_and_verifies(plc, certificates, tmp_path, monkeypatch):
    def own(name):
        return {"cert": f"{certificates}/{name}.pem", "key": f"{certificates}/{name}.key"}

    good = own("client") | {"server_cert": f"{certificates}/server.pem"}

    def outcome(**changes):
        """The reading and the channel's security, or why there is no connection."""
        with rig.linked(tmp_path, file_of(plc, good | changes, x="ns=2;s=kelvin")) as plan:
            if plan.link.down:
                return str(plan.link.down)
            policy, x = plan.link._client.security_policy, plan.signals["x"].tag
            return plan.link.read([x])[x], policy.Mode.name, policy.URI.partition("#")[2]

    assert outcome() == (450, "SignAndEncrypt", "Basic256Sha256")
    assert outcome(security="sign", policy="Aes256_Sha256_RsaPss")[1:] == (
        "Sign",
        "Aes256_Sha256_RsaPss",
    )
    assert "server_cert must be" in outcome(server_cert=f"{certificates}/stranger.pem")
    assert "must trust cert" in outcome(**own("stranger"))
    monkeypatch.setenv("SECRET", "sesame")
    assert outcome(username="wary", password_env="SECRET")[0] == 450
    monkeypatch.setenv("SECRET", "wrong")
    assert "BadUserAccessDenied" in outcome(username="wary", password_env="SECRET")
