"""The Prometheus rules, by promtool and against what a server really exposes."""

import re
import subprocess

import pytest
from conftest import ROOT, Server
from pipe import scrape

import wary


def test_each_rule_fires_when_it_should():
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/alerts/cases.yaml"], check=True)


def test_the_rules_name_what_a_server_exposes_and_are_all_documented(tmp_path, capfd):
    server = Server(tmp_path / "data", "--metrics_listen=127.0.0.1:0")
    try:
        with wary.Client(server.address) as client, pytest.raises(wary.Error):
            client.get_session("nobody")
        metrics = scrape(capfd.readouterr().err)
    finally:
        server.kill()
    rules = (ROOT / "docker/alerts.yaml").read_text()
    for name in re.findall(r"wary_\w+", rules):
        assert f"\n{name}" in metrics
    watched = set("|".join(re.findall(r'status=~?"(.*?)"', rules)).split("|"))
    assert watched == set(re.findall(r'status="(.*?)"', metrics)) - {"nominal", "on_disk"}
    manual = (ROOT / "docs/operations.md").read_text()
    for alert in re.findall(r"alert: (\w+)", rules):
        assert f"`{alert}`" in manual
