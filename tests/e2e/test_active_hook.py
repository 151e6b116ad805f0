"""The test that Slurm's health check runs on an idle node, against stand-ins for Slurm's commands."""

import subprocess

import pytest
from support.burns import small_gpus, under_load
from support.holders import wait_until
from support.node import EXCLUSIVE

TEST = "test_every_hours = 24\ntest_seconds = 0.01"
JOB = {"SLURM_JOB_ID": "7", "SLURM_JOB_UID": "0", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}


@pytest.fixture(autouse=True)
def idle_node(site):
    small_gpus(site.node, compute_mode=EXCLUSIVE).folder("/run")
    site.node.own_pid_namespace = True  # so that no slurmstepd of this host is seen
    site.node.env["SLURMD_NODENAME"] = "n1"
    site.fake_slurm()


def configure(site, settings):
    site.node.write("/etc/cuwhy.toml", f"[slurm]\n{settings}\n")


def health(site, settings):
    """The test's line in the log, or None."""
    configure(site, settings)
    assert site.cuwhy("hook", "slurm-health").code == 0
    return next((event for event in site.logged() if event["event"] == "slurm-test"), None)


def updates(site):
    return [call for call in site.slurm_calls() if call.startswith("update")]


def test_it_is_off_until_it_is_set(site):
    assert (health(site, "drain = true"), site.node.contexts_made()) == (None, [])
    assert not site.node.path("/run/cuwhy-test.lock").exists()


def test_a_sound_node_is_tested_once_in_its_interval(site):
    event = health(site, f"{TEST}\ndrain = true")
    assert (event["verdict"], event["gpus_tested"]) == ("ok", 1)
    assert (health(site, TEST), site.slurm_calls()) == (None, ["show node n1"])
    assert health(site, TEST.replace("24", "0.000001"))["gpus_tested"] == 1
    assert site.node.path("/run/cuwhy-test.lock").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("state", ["MIXED", "ALLOCATED", "IDLE+DRAIN", "IDLE+COMPLETING", "IDLE+RESERVED", "NEW", None])
def test_only_an_idle_node(site, state):
    site.fake_slurm(scontrol=state and f"   State={state} ThreadsPerCore=1")
    assert (health(site, TEST), site.node.contexts_made()) == (None, [])


def test_a_wrong_result_drains_and_no_passive_look_resumes(site):
    under_load(site.node, bad_sm__fp32=4)
    reason = f"cuwhy: gpu-wrong-results on {site.node.gpus[0].uuid} under test"
    assert (health(site, TEST)["would_drain"], updates(site)) == (reason, [])
    site.node.remove("/run/*")
    assert health(site, f"{TEST}\ndrain = true")["drain"] == reason
    site.fake_slurm(scontrol=f"   State=IDLE+DRAIN ThreadsPerCore=1\n   Reason={reason} [root@2026-01-01T00:00:00]")
    health(site, "resume = true")
    assert updates(site) == [f"update NodeName=n1 State=DRAIN Reason={reason}"]


def test_slowness_drains_only_if_listed_and_after_a_second_test(site):
    under_load(site.node, memory=30)
    assert "drain" not in health(site, f"{TEST}\ndrain = true")
    once = len(site.node.contexts_made())
    site.node.remove("/run/*")
    assert "gpu-underperforms" in health(site, f'{TEST}\ndrain = ["gpu-underperforms"]')["drain"]
    assert len(site.node.contexts_made()) == 3 * once


def test_a_prolog_ends_the_test_and_finds_its_gpu_free(site):
    configure(site, "test_every_hours = 24\ntest_seconds = 15\ndrain = true")
    with subprocess.Popen([*site.node.sandbox(real_root=True), "/opt/bin/cuwhy", "hook", "slurm-health"]):
        wait_until(site.node.contexts_made)
        assert site.cuwhy("hook", "slurm-prolog", **JOB).code == 0
    events = {event["event"]: event for event in site.logged()}
    assert list(events) == ["slurm-health", "slurm-test", "slurm-prolog"]
    assert (events["slurm-test"]["gave_way"], events["slurm-prolog"]["findings"], updates(site)) == (True, [], [])
    assert health(site, TEST)["gpus_tested"] == 1


@pytest.mark.parametrize(
    "setting", ["test_every_hours = -1", "test_every_hours = nan", "test_seconds = 16", "test_seconds = 0"]
)
def test_a_bad_setting_is_named(site, setting):
    configure(site, setting)
    outcome = site.cuwhy("--passive")
    assert (outcome.code, setting.split()[0] in outcome.err) == (2, True)
