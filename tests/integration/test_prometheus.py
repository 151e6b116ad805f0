import http.client
import json
import re
import shutil

import pytest
from support.cluster import free_port
from support.consumers import serving, tool
from support.holders import wait_until
from support.node import Gpu
from support.outcome import CUWHY, PROJECT, run

DEPLOY = PROJECT / "deploy" / "prometheus"


def write_metrics(node):
    """Runs the service's own command."""
    command = re.search(r"ExecStart=\S+ (.*)", (DEPLOY / "cuwhy.service").read_text())[1].split()
    node.folder(command[-1].rsplit("/", 1)[0])
    assert node.cuwhy(*command, "--timeout", "2").code in (0, 1, 3)
    return node.path(command[-1])


def scrape(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()
    except ConnectionError:
        return None
    finally:
        connection.close()


def test_promtool_and_node_exporter_take_the_metrics(node, tmp_path):
    node.healthy(Gpu(0, health={"uncorrected": 1}), Gpu(1, health={"clocks": 0x40}))
    node.gpus[1].uuid = 'GPU-"\\\x07'
    node.log(*[f"nvidia-nvswitch0: SXid (PCI:0000:0{bus}:00.0): 12028, Fatal, x" for bus in (5, 6)])
    file = write_metrics(node)
    checked = run([tool("promtool"), "check", "metrics"], input=file.read_text())
    assert checked.code == 0, checked
    port = free_port()
    options = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={file.parent}"]
    with serving(
        [tool("prometheus-node-exporter"), f"--web.listen-address=127.0.0.1:{port}", *options], tmp_path / "log"
    ):
        served = wait_until(lambda: scrape(port))
        assert "node_textfile_scrape_error 0" in served
        assert served.count("\ncuwhy_finding{") == 3
        node.gpus[0].health = {}
        write_metrics(node)
        assert "ecc-uncorrectable" not in scrape(port)


SCENES = {
    "GpuNeedsRepair": lambda node: node.healthy(Gpu(0, health={"recovery": 1})),
    "CudaBroken": lambda node: node.healthy().load_module("590.44.01"),
    "GpuDegraded": lambda node: node.healthy(Gpu(0, health={"clocks": 0x40})),
    "CuwhyCannotTell": lambda node: node.healthy().fault("nvmlInit", "hang"),
    "CuwhyStale": lambda node: node.healthy(),
    "none": lambda node: node.healthy().log("NVRM: Xid (PCI:0000:1a:00): 31, pid=7, name=python, MMU Fault"),
}


@pytest.mark.parametrize("alert", SCENES)
def test_each_alert_fires_alone_and_not_at_once(node, tmp_path, alert):
    SCENES[alert](node)
    lines = [line.rsplit(" ", 1) for line in write_metrics(node).read_text().splitlines() if not line.startswith("#")]
    clock = "0+0x60" if alert == "CuwhyStale" else "0+60x60"
    series = [{"series": name, "values": clock if "timestamp" in name else f"{value}+0x60"} for name, value in lines]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    expected = [] if alert == "none" else [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
    checks = [{"expr": firing, "eval_time": at, "exp_samples": then} for at, then in [("5m", []), ("50m", expected)]]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(DEPLOY / "alerts.yml")], "tests": [test]}))
    outcome = run([tool("promtool"), "test", "rules", tmp_path / "test.yml"])
    assert outcome.code == 0, outcome


def test_systemd_accepts_the_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    units = [tmp_path / "cuwhy.service", tmp_path / "cuwhy.timer"]
    for unit in units:
        unit.write_text((DEPLOY / unit.name).read_text().replace("/usr/local/bin/cuwhy", str(CUWHY)))
    outcome = run(["systemd-analyze", "verify", *units])
    assert (outcome.code, "cuwhy." in outcome.err) == (0, False), outcome
