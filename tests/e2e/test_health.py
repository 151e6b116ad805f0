"""Faults that NVML and sysfs show, each beside its near miss. test_xids.py has those of the kernel's log."""

import struct
import time

import pytest
from support.node import RELEASE, SOUND, SYSTEM_LIBS, Gpu

FAULTS = [
    ({"uncorrected": 2}, "ecc-uncorrectable", "error", "reset"),
    ({"remap_failed": 1, "uncorrected": 1}, "row-remap-failure", "error", "replace"),
    ({"retired_single": 40, "retired_double": 21}, "row-remap-failure", "warning", "replace"),
    ({"remap_pending": 1}, "gpu-reset-required", "warning", "reset"),
    ({"retirement_pending": 1}, "gpu-reset-required", "warning", "reset"),
    ({"recovery": 1}, "gpu-reset-required", "error", "reset"),
    ({"recovery": 2}, "gpu-reset-required", "error", "reboot"),
    ({"recovery": 3}, "gpu-reset-required", "warning", "rerun"),
    ({"recovery": 4}, "gpu-reset-required", "error", "reset"),
    ({"recovery": 5}, "gpu-reset-required", "warning", "rerun"),
    ({"recovery": 6}, "gpu-reset-required", "error", "reboot"),
    ({"recovery": 7}, "gpu-reset-required", "error", "reboot"),
    ({"clocks": 0x48}, "gpu-throttled", "warning", "rerun"),
    ({"clocks": 0x20}, "gpu-throttled", "warning", "rerun"),
    ({"clocks": 0x89}, "gpu-throttled", "warning", "rerun"),
    ({"width": 4, "busy": 90}, "pcie-degraded", "warning", "reboot"),
    ({"replays": 2_000_000_000}, "pcie-degraded", "warning", "reboot"),
]
JOINED = {"fabric_state": 3, "fabric_status": 0}
NEAR_MISSES = {
    "old errors": {"lifetime_corrected": 9000, "lifetime_uncorrected": 3, "retired_single": 2, "retired_double": 3},
    "nothing is supported": dict.fromkeys(SOUND),
    "the board's own limits": {"clocks": 0x600},
    "the power cap": {"clocks": 0x4},
    "an idle laptop": {"clocks": 0x21},
    "a change of clocks": {"clocks": 0x8, "later_clocks": 0},
    "an idle link": {"width": 4},
    "a few replays": {"replays": 300},
}


@pytest.mark.parametrize(("health", "cause", "severity", "action"), FAULTS)
def test_fault(node, health, cause, severity, action):
    finding = node.healthy(Gpu(0), Gpu(1, health=health)).check("--passive").only(cause, severity, saying="GPU 1")
    assert (finding["subject"], finding["action"]) == ({"gpu": node.gpus[1].uuid}, action)
    assert finding["fix"][0].startswith(action + ":")


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_miss(node, name):
    assert node.healthy(Gpu(0), Gpu(1, health=NEAR_MISSES[name])).check().quiet().unchecked == {}


@pytest.mark.parametrize(
    ("gpu", "driver", "words"),
    [
        ({"health": {"recovery": 77}}, {}, "recovery action 77"),
        ({"health": {"clocks": 0x4000}}, {}, "clock event reason 0x4000"),
        ({"health": {"nvlinks": 18, "nvlinks_up": 17, "other_links_state": 9}}, {}, "NVLink state 9"),
        ({"health": {"p2p_status": 40}}, {}, "peer-to-peer status 40"),
        ({"health": {"fabric_mask": 0xF00}}, JOINED, "15 for the fabric's incorrect configuration"),
        ({"health": {"fabric_mask": 1 << 28}}, JOINED, "bits 0x10000000"),
        ({"health": {"fabric_mask": 0, "fabric_summary": 9}}, JOINED, "9 for the fabric's health summary"),
        ({"compute_mode": 9}, {}, "compute mode 9"),
        ({}, {"fabric_state": 9}, "fabric state 9"),
        ({}, {"fault.uncorrected.0": 55}, "NVML error 55"),
        ({}, {"fault.uncorrected.0": 8}, "INSUFFICIENT_POWER"),
    ],
)
def test_a_value_with_no_known_meaning_is_never_healthy(node, gpu, driver, words):
    node.healthy(Gpu(0, **gpu), Gpu(1)).driver.update(driver)
    for options in [[], ["--passive"]]:
        outcome = node.check(*options)
        assert (outcome.code, outcome.report["verdict"]) == (3, "unknown"), outcome
        assert words in outcome.unchecked["the state of GPU 0"]


def test_an_old_driver_still_shows_throttling(node):
    node.add_pci(Gpu(0, health={"clocks": 0x40})).load_module().make_nodes().install_driver(
        SYSTEM_LIBS, RELEASE, "_old"
    )
    node.check("--passive").only("gpu-throttled", "warning", saying="heat")


def test_thresholds_can_be_set(node):
    node.healthy(Gpu(0, health={"retired_single": 0, "retired_double": 5, "replays": 900}))
    node.write_proc("uptime", "7200.00 1.00\n")
    node.check().quiet()
    node.write("/etc/cuwhy.toml", "[health]\nretired_pages = 5\npcie_replays_per_hour = 400\n")
    assert node.check().problems == ["row-remap-failure", "pcie-degraded"]


@pytest.mark.parametrize("text", ["[health]\nexpected_gpu = 8", "[health]\nexpected_gpus = -1", '[xid]\n79 = "drain"'])
def test_a_wrong_setting_is_refused(node, text):
    node.write("/etc/cuwhy.toml", text)
    outcome = node.cuwhy()
    assert (outcome.code, "line 2" in outcome.err) == (2, True), outcome


def test_inforom(node):
    node.healthy().fault("inforom", 14)
    node.check().only("inforom-corrupt", "warning")
    node.fault("inforom", 3)
    node.check().quiet()


@pytest.mark.parametrize("action", ["hang", "segv"])
def test_a_query_that_breaks_off_loses_nothing_and_is_no_fault(node, action):
    node.healthy(Gpu(0, health={"clocks": 0x40}), Gpu(1)).fault("milliwatts.1", action)
    start = time.monotonic()
    outcome = node.check("--timeout", "8")
    outcome.only("gpu-throttled", "warning")
    assert "nvmlDeviceGetEnforcedPowerLimit" in outcome.unchecked["GPU health"]
    assert (node.contexts_made(), time.monotonic() - start < 6) == ([0, 1], True)
    assert node.check("--passive", "--timeout", "2").report["verdict"] == "unknown"


class TestMissingGpus:
    def test_one_lost_gpu_does_not_hide_the_other_seven(self, node):
        node.healthy(*[Gpu(n, health={"uncorrected": int(n == 6)}) for n in range(8)])
        node.fault("nvmlDeviceGetHandleByIndex.2", 15)
        found = [(one["id"], one["subject"]["gpu"]) for one in node.check("--passive").report["findings"]]
        assert found == [("gpu-fallen-off-bus", node.gpus[2].uuid), ("ecc-uncorrectable", node.gpus[6].uuid)]

    def test_it_explains_why_cuda_fails(self, node):
        node.healthy().fault("clocks", 15)
        node.fault("cuInit", 999)
        assert node.check().only("gpu-fallen-off-bus")["consequences"][0]["id"] == "cuda-error-unexplained"

    def test_sysfs_shows_it_without_nvml(self, node):
        folder = f"/sys/bus/pci/devices/{node.healthy().gpus[0].address}"
        node.fault("nvmlDeviceGetHandleByIndex", 999)
        node.write(f"{folder}/config", b"\xff" * 64)
        node.check("--passive").only("gpu-fallen-off-bus", saying="all ones")
        node.write(f"{folder}/power/runtime_status", "suspended\n")
        outcome = node.check("--passive")
        assert (outcome.problems, "the health of GPU 0" in outcome.unchecked) == ([], True)

    def test_fewer_than_on_the_bus(self, node):
        node.healthy(Gpu(0), Gpu(1)).driver["unlisted"] = 1
        node.check("--passive").only("gpu-fallen-off-bus", "warning", saying=node.gpus[1].address)

    def test_fewer_than_the_settings_expect(self, node):
        node.healthy(Gpu(0), Gpu(1)).write("/etc/cuwhy.toml", "[health]\nexpected_gpus = 3")
        node.check().only("gpu-fallen-off-bus", saying="2 of the 3 GPUs")

    def test_a_job_or_container_sees_only_its_own(self, node):
        node.healthy(Gpu(0), Gpu(1)).write("/etc/cuwhy.toml", "[health]\nexpected_gpus = 2")
        node.deny(1, "nvidia1")
        node.check().quiet()
        node.in_docker().remove("/dev/nvidia1")
        node.check().quiet()


class TestNvlink:
    @pytest.fixture(autouse=True)
    def long_after_the_boot(self, node):
        node.write_proc("uptime", "9000.00 1.00\n")

    def board(self, node, *links, switches=True, name="NVIDIA H100 80GB HBM3", others=0, **second):
        """`links` are the counts that are up, and `others` is the state of the rest."""
        health = [{"nvlinks": 18, "nvlinks_up": up, "other_links_state": others} for up in links]
        gpus = [Gpu(n, name=name, health=one, **(second if n else {})) for n, one in enumerate(health)]
        for file, value in {"vendor": "0x10de", "class": "0x068000"}.items() if switches else []:
            node.write(f"/sys/bus/pci/devices/0000:05:00.0/{file}", value)
        return node.healthy(*gpus).check("--passive")

    def test_links_down(self, node):
        node.write_proc("uptime", "90.00 1.00\n")
        self.board(node, 18, 16).only("nvlink-error", "warning")
        node.write_proc("uptime", "9000.00 1.00\n")
        node.check().only("nvlink-error", saying="GPU 1 has 16 NVLinks up")

    def test_a_card_without_a_bridge(self, node):
        self.board(node, 12, 12, 0, 0, switches=False, name="NVIDIA H100 PCIe").quiet()

    def test_one_gpu_of_a_board_in_a_virtual_machine(self, node):
        node.driver.update(JOINED)
        self.board(node, 0, switches=False).quiet()

    @pytest.mark.parametrize(("up", "words"), [(0, "no NVLink up"), (17, "17 NVLinks up, where its model has 18")])
    def test_every_gpu_has_lost_the_same(self, node, up, words):
        outcome = self.board(node, up, up)
        assert (outcome.code, outcome.problems) == (1, ["nvlink-error"] * 2), outcome
        assert words in outcome.report["findings"][0]["summary"]

    def test_a_link_that_carries_no_traffic_is_down_and_one_that_sleeps_is_up(self, node):
        self.board(node, 18, 17, others=3).only("nvlink-error", saying="GPU 1 has 17 NVLinks up")
        node.gpus[1].health["other_links_state"] = 2
        node.check().quiet()

    def test_blackwells_switches_show_only_in_a_network_cards_product_data(self, node):
        node.write("/sys/bus/pci/devices/0000:05:00.0/vendor", "0x15b3\n")
        node.write("/sys/bus/pci/devices/0000:05:00.0/vpd", b"\x82\x0a\0ConnectX-7\x90\x07\0PN\x04MCX7x")
        self.board(node, 18, 16, switches=False, name="NVIDIA B200").only("nvlink-error", "warning")
        node.write("/sys/bus/pci/devices/0000:05:00.0/vpd", b"\x82\x0a\0ConnectX-7\x90\x0e\0VA\x0bSMDL=SW_MNG")
        node.check().only("nvlink-error", "error")

    def test_a_gpu_that_has_joined_a_fabric_needs_its_links(self, node):
        node.driver.update(JOINED)
        self.board(node, 18, 0, switches=False, name="NVIDIA GB200").only("nvlink-error", saying="no NVLink up")

    @pytest.mark.parametrize(("query", "code"), [("nvlinks_up.1", 999), ("nvlinks.1", 3)])
    def test_a_query_that_fails_leaves_the_links_unchecked(self, node, query, code):
        node.fault(query, code)
        outcome = self.board(node, 18, 18)
        assert (outcome.code, "NVLinks" in outcome.unchecked["the state of GPU 1"]) == (3, True), outcome

    @pytest.mark.parametrize(
        ("mask", "summary", "severity", "words"),
        [
            (0x1AA, 1, None, ""),
            (0x1AA, None, None, ""),
            (0x1A9, None, "error", "lost bandwidth"),
            (0x19A, 2, "error", "route is broken"),
            (0x1A6, 1, "warning", "being recovered"),
            (0x5AA, 2, "error", "configuration is wrong"),
            (0, 2, "error", "not call it fully healthy"),
            (0, 3, "warning", "not call it fully healthy"),
        ],
    )
    def test_the_fabrics_own_health(self, node, mask, summary, severity, words):
        node.healthy(Gpu(0, health={"fabric_mask": mask, "fabric_summary": summary})).driver.update(JOINED)
        outcome = node.check("--passive")
        outcome.only("nvlink-error", severity, saying=words) if severity else outcome.quiet()

    def test_mig_turns_them_off(self, node):
        self.board(node, 18, 0, mig=True, instances=["MIG-1"]).quiet()

    def test_fabric(self, node):
        node.healthy().driver.update(fabric_state=3, fabric_status=3)
        node.check().quiet()
        node.driver["fabric_status"] = 10
        node.fault("cuInit", 802)
        assert node.check().problems[0] == "nvlink-error"


def behind_switch(node, lanes=16, acs=False, iommu="identity"):
    """Moves the GPUs' folders to where the kernel keeps them: each below its own port of one PCIe switch."""
    for gpu in node.gpus:
        port = f"/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0/0000:02:0{gpu.number}.0"
        capabilities = struct.pack("<I12xIHH", 0x110 << 20 | 0x1, 0x000D, 0x1F, 0x1D if acs else 0x1)
        node.write(f"{port}/config", bytes(256) + capabilities)
        node.write(f"{port}/max_link_width", f"{lanes}\n")
        listed = f"/sys/bus/pci/devices/{gpu.address}"
        if not node.path(listed).is_symlink():
            node.path(listed).rename(node.path(f"{port}/{gpu.address}"))
            node.link(listed, f"{port}/{gpu.address}")
        node.write(f"{port}/{gpu.address}/iommu_group/type", iommu + "\n")
    return node


class TestPcie:
    def test_a_narrow_link_is_judged_by_its_slot(self, node):
        node.healthy(Gpu(0, health={"width": 8, "busy": 99})).check().quiet()
        behind_switch(node, lanes=8).check().quiet()
        behind_switch(node, lanes=16).check().only("pcie-degraded", "warning", saying="8 of its 16 lanes")

    def test_acs(self, node):
        behind_switch(node.healthy(Gpu(0), Gpu(1))).check().quiet()
        behind_switch(node, acs=True).check().only("p2p-blocked", "warning", saying="0000:02:01.0")
        node.check(NCCL_P2P_DISABLE="1").quiet()

    def test_acs_that_cannot_be_read_is_unchecked(self, node):
        behind_switch(node.healthy(Gpu(0), Gpu(1)), acs=True)
        for config in node.path("/sys/devices").rglob("config"):
            config.write_bytes(bytes(64))
        assert "PCIe ACS" in node.check().quiet().unchecked

    @pytest.mark.parametrize("health", [{"nvlinks": 18, "nvlinks_up": 18}, {"p2p_status": 5}])
    def test_acs_is_harmless_where_pcie_carries_no_peer_traffic(self, node, health):
        behind_switch(node.healthy(Gpu(0, health=health), Gpu(1, health=health)), acs=True, iommu="DMA").check().quiet()

    @pytest.mark.parametrize(
        "message",
        [
            "nvidia 0000:1a:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x000e address=0xc0139070 flags=0x0020]",
            "DMAR: [DMA Write NO_PASID] Request device [2a:00.0] fault addr 0xc0139000 [fault reason 0x05]",
        ],
    )
    def test_iommu(self, node, message):
        behind_switch(node.healthy(Gpu(0), Gpu(1)), iommu="DMA-FQ")
        node.log("DMAR: [DMA Read NO_PASID] Request device [00:17.0] fault addr 0x0")
        node.check().quiet(notes=["p2p-blocked"])
        node.log(message)
        node.check().only("p2p-blocked", "warning", saying="iommu=pt")


class TestNetwork:
    def ports(self, node, *states, layer="InfiniBand"):
        node.env["SLURM_JOB_NUM_NODES"] = "4"
        for number, state in enumerate(states):
            node.write(f"/sys/class/infiniband/mlx5_{number}/ports/1/state", f"1: {state}\n")
            node.write(f"/sys/class/infiniband/mlx5_{number}/ports/1/link_layer", f"{layer}\n")
        return node

    def test_ports(self, node):
        self.ports(node.healthy(), "ACTIVE", "DOWN").check().quiet()
        node.check(NCCL_IB_HCA="mlx5").quiet()
        node.check(NCCL_IB_HCA="=mlx5_0:1,mlx5_1:1").only("infiniband-unavailable", "warning", saying="mlx5_1 port 1")
        self.ports(node, "ACTIVE", "INIT").check().only("infiniband-unavailable", "warning", saying="subnet manager")
        node.check(NCCL_IB_HCA="^mlx5_1").quiet()
        self.ports(node, "DOWN", "DOWN").check().only("infiniband-unavailable", "warning", saying="TCP")
        node.check(SLURM_JOB_NUM_NODES="1").quiet(notes=["infiniband-unavailable"])
        node.check(NCCL_IB_DISABLE="1").quiet()
        self.ports(node, "DOWN", "DOWN", layer="Ethernet").check().quiet()

    def test_container(self, node):
        self.ports(node.healthy().in_docker(), "ACTIVE")
        node.check().only("infiniband-unavailable", "warning", saying="--device /dev/infiniband")
        node.write("/dev/infiniband/uverbs0")
        node.write("/etc/cuwhy.toml", 'ignore = ["memlock-limit"]')
        node.check().only("infiniband-unavailable", "warning", saying="libibverbs")
        node.library(f"{SYSTEM_LIBS}/libibverbs.so.1", "stub")
        node.check().quiet()

    @pytest.mark.parametrize("value", ["absent0", "=l", "=absent0,absent1"])
    def test_no_such_interface(self, node, value):
        node.healthy().check(NCCL_SOCKET_IFNAME=value).only("nccl-network-unreachable", "warning", saying=value)

    @pytest.mark.parametrize("value", ["l", "absent0,lo", "=lo", "^docker0", ""])
    def test_an_interface_matches(self, node, value):
        node.healthy().check(NCCL_SOCKET_IFNAME=value).quiet()
