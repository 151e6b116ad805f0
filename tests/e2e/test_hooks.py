"""Slurm's hooks, against stand-ins for its commands. tests/integration has the real Slurm."""

import re
import shutil

import pytest
from support.holders import alive
from support.node import EXCLUSIVE, Gpu
from support.outcome import PROJECT, run

JOB = {"SLURM_JOB_ID": "7", "SLURM_JOB_UID": "0", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}
DOCKER = "0::/docker/" + "5" * 64
UNFIT = 75
DRAIN = 'drain = ["gpu-memory-orphaned", "gpu-exclusive-busy", "driver-unresponsive"]'


@pytest.fixture(autouse=True)
def exclusive_gpus(site):
    site.node.healthy(Gpu(0, compute_mode=EXCLUSIVE), Gpu(1, compute_mode=EXCLUSIVE))
    site.fake_slurm(squeue="8 0 RUNNING")
    configure(site, "gpu:2", "Name=gpu File=/dev/nvidia[0-1]")


def configure(site, gres, gres_conf):
    site.node.write("/etc/slurm/slurm.conf", f"NodeName=n[1-4] Gres={gres}\n")
    site.node.write("/etc/slurm/gres.conf", gres_conf + "\n")


def hook(site, point, settings="", *arguments, **env):
    site.node.write("/etc/cuwhy.toml", f"[slurm]\n{settings}\n")
    outcome = site.cuwhy(
        "hook", f"slurm-{point}", *arguments, SLURMD_NODENAME="n1", **({} if point == "health" else JOB) | env
    )
    events = site.logged()
    return outcome, events[-1] if events else None


def test_a_clean_node_is_logged_and_slurm_is_not_asked(site):
    for point in ["prolog", "epilog", "health"]:
        outcome, event = hook(site, point, f'reap = "gpu"\n{DRAIN}')
        assert (outcome.code, outcome.out, event["verdict"]) == (0, "", "ok")
    assert (site.slurm_calls(), site.node.contexts_made()) == ([], [])


def test_a_job_without_gpus_costs_nothing(site):
    site.node.fault("nvmlInit", "hang")
    outcome = site.cuwhy("hook", "slurm-epilog", SLURM_JOB_ID="7")
    assert (outcome.code, site.logged()) == (0, [])


def test_as_installed_it_only_says_what_it_would_do(site):
    (orphan,) = site.start("context", "fork", "exit", **JOB)
    outcome, event = hook(site, "epilog")
    assert (outcome.code, alive(orphan), site.slurm_calls()) == (0, True, [])
    assert [(entry["pid"], entry["with_reap"]) for entry in event["would_reap"]] == [(orphan, "job")]
    assert event["would_drain"] == f"cuwhy: gpu-memory-orphaned on {site.node.gpus[0].uuid}"


def test_reap_job_takes_the_jobs_own_and_leaves_a_container(site):
    (container,) = site.start("context", cgroup=DOCKER)
    (strayed,) = site.start("context", **JOB | {"CUDA_VISIBLE_DEVICES": "1"})
    hook(site, "epilog", 'reap = "job"')
    assert (alive(strayed), alive(container)) == (False, True)


def test_a_sluid_names_the_job(site):
    (pid,) = site.start("context", cgroup="0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user")
    hook(site, "epilog", 'reap = "job"', SLURM_JOB_SLUID="sEKNKTV3WPV500")
    assert not alive(pid)


@pytest.mark.parametrize("point", ["prolog", "epilog"])
def test_reap_gpu_takes_a_container_on_the_jobs_gpu_alone(site, point):
    (here,) = site.start("context", cgroup=DOCKER)
    (elsewhere,) = site.start("context", cgroup=DOCKER, CUDA_VISIBLE_DEVICES="1")
    outcome, event = hook(site, point, f'reap = "gpu"\n{DRAIN}')
    assert (outcome.code, event["verdict_after_reap"], alive(here), alive(elsewhere)) == (0, "ok", False, True)
    assert site.slurm_calls() == []


@pytest.mark.parametrize(
    ("gres", "gres_conf", "words"),
    [
        ("gpu:1", "AutoDetect=nvml", "asks for 1 GPU of type 'any', but 2 would fit"),
        ("gpu:2", "AutoDetect=nvml\nName=gpu File=/dev/nvidia[1,0]", "different orders"),
        ("gpu:2", "Include absent.conf", "cannot be read"),
        ("gpu:2", "", "no gres.conf"),
        ("gpu:2,shard:8", "Name=gpu File=/dev/nvidia[0-1]", "shards"),
    ],
)
def test_a_gpu_that_is_not_certainly_the_jobs_alone_is_not_cleared(site, gres, gres_conf, words):
    configure(site, gres, gres_conf)
    pids = [site.start("context", cgroup=DOCKER, CUDA_VISIBLE_DEVICES=gpu)[0] for gpu in "01"]
    _, event = hook(site, "epilog", 'reap = "gpu"')
    assert (all(map(alive, pids)), words in event["gpus_uncertain"], event["spared"][0]["pid"]) == (True, True, pids[0])


def test_a_display_card_that_slurm_leaves_out_shifts_the_rest(site):
    site.node.gpus[0].name = "NVIDIA T400"
    site.node.load_module()
    configure(site, "gpu:h100:1", "AutoDetect=nvml")
    pids = [site.start("context", cgroup=DOCKER, CUDA_VISIBLE_DEVICES=gpu.uuid)[0] for gpu in site.node.gpus]
    hook(site, "epilog", 'reap = "gpu"')
    assert list(map(alive, pids)) == [True, False]


def test_a_uuid_from_slurm_needs_no_gres_conf(site):
    configure(site, "gpu:2", "")
    pids = [site.start("context", cgroup=DOCKER, CUDA_VISIBLE_DEVICES=gpu)[0] for gpu in "01"]
    hook(site, "epilog", 'reap = "gpu"', CUDA_VISIBLE_DEVICES=site.node.gpus[1].uuid)
    assert list(map(alive, pids)) == [True, False]


@pytest.mark.parametrize("squeue", ["8 0 PENDING", "8 0 REQUEUED", "8 0 REQUEUE_HOLD", "8 0 RUNNING n[2,10-11]"])
def test_what_a_requeued_job_left_here_is_ended(site, squeue):
    site.fake_slurm(squeue=squeue)
    (pid,) = site.start("context", SLURM_JOB_ID="8", SLURM_JOB_GPUS="0")
    hook(site, "prolog", 'reap = "gpu"')
    assert not alive(pid)


@pytest.mark.parametrize("squeue", ["7 0 RUNNING n1", "7 1 1-02:03:04"], ids=["first run", "younger than this run"])
def test_a_prolog_spares_what_its_job_has_started_here_already(site, squeue):
    site.fake_slurm(squeue=squeue)
    (pid,) = site.start("context", **JOB)
    assert ([entry["pid"] for entry in hook(site, "prolog", 'reap = "gpu"')[1]["spared"]], alive(pid)) == ([pid], True)


@pytest.mark.parametrize("squeue", ["8 0 RUNNING", "8 0 SUSPENDED n[1-2]", "8 0 NEW_STATE n2", None])
def test_a_trespasser_whose_job_runs_or_may_run_is_spared(site, squeue):
    site.fake_slurm(squeue=squeue)
    pids = site.start("context", "fork", SLURM_JOB_ID="8", SLURM_JOB_GPUS="1")
    _, event = hook(site, "epilog", 'reap = "gpu"')
    assert [entry["pid"] for entry in event["spared"]] == pids
    assert all(map(alive, pids))


def test_a_neighbour_on_a_shared_gpu_is_neither_ended_nor_blamed(site):
    site.node.gpus[0].compute_mode = 0
    (neighbour,) = site.start("context", **JOB | {"SLURM_JOB_ID": "8"})
    _, event = hook(site, "epilog", 'reap = "job"')
    assert (alive(neighbour), event["verdict"]) == (True, "ok")


def test_health_never_reaps_and_a_busy_node_is_healthy(site):
    (container,) = site.start("context", cgroup=DOCKER)
    _, event = hook(site, "health", f'reap = "gpu"\n{DRAIN}')
    assert (alive(container), event["verdict"], site.slurm_calls()) == (True, "ok", [])


def test_a_running_jobs_orphans_do_not_drain(site):
    site.start("context", "fork", "exit", SLURM_JOB_ID="8")
    assert "drain" not in hook(site, "health", DRAIN)[1]


def test_another_gpus_fault_is_not_this_jobs(site):
    site.start("context", "fork", "exit", CUDA_VISIBLE_DEVICES="1")
    assert hook(site, "prolog", DRAIN)[1]["verdict"] == "ok"


@pytest.mark.parametrize(("point", "code"), [("prolog", UNFIT), ("epilog", 0), ("health", 0)])
def test_drain(site, point, code):
    site.start("context", "fork", "exit")
    assert hook(site, point, DRAIN)[0].code == code
    assert (
        site.slurm_calls()[-1]
        == f"update NodeName=n1 State=DRAIN Reason=cuwhy: gpu-memory-orphaned on {site.node.gpus[0].uuid}"
    )


def test_a_cause_that_is_not_listed_does_not_drain(site):
    site.start("context", "fork", "exit")
    assert (hook(site, "prolog", 'drain = ["gpu-memory-leaked"]')[0].code, site.slurm_calls()) == (0, [])


def test_a_hung_scontrol_costs_its_deadline_and_the_exit_code_drains(site):
    site.fake_slurm(scontrol="hang")
    site.start("context", "fork", "exit")
    outcome, event = hook(site, "epilog", f"{DRAIN}\ncommand_timeout_seconds = 0.2")
    assert (outcome.code, event["drain_error"]) == (UNFIT, "scontrol gave no answer in 0.2 s")


def test_an_administrators_drain_is_left_as_it_is(site):
    site.fake_slurm(scontrol="   State=IDLE+DRAIN ThreadsPerCore=1\n   Reason=new fans [root@2026-01-01]")
    hook(site, "health", "resume = true")
    site.start("context", "fork", "exit")
    hook(site, "health", DRAIN)
    assert site.slurm_calls() == ["show node n1"] * 2


@pytest.mark.parametrize(
    ("state", "reason", "is_drained"),
    [
        ("IDLE+FAIL", "new fans", False),
        ("DOWN*", "Not responding", False),
        ("IDLE+NEW_FLAG", "new fans", False),
        ("MIXED+POWER_DOWN", "", True),
        ("MIXED+REBOOT_REQUESTED", "", True),
    ],
)
def test_only_a_node_that_is_in_service_is_drained(site, state, reason, is_drained):
    site.fake_slurm(scontrol=f"   State={state} ThreadsPerCore=1\n" + (f"   Reason={reason}" if reason else ""))
    site.start("context", "fork", "exit")
    _, event = hook(site, "health", DRAIN)
    assert ("State=DRAIN" in site.slurm_calls()[-1], "drain" in event, "drain_skipped" not in event) == (
        is_drained,
    ) * 3


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("DOWN+DRAIN", "gpu-memory-leaked"),
        ("IDLE+DRAIN+REBOOT_REQUESTED", "gpu-memory-leaked"),
        ("IDLE+DRAIN+NEW_FLAG", "gpu-memory-leaked"),
        ("IDLE+DRAIN", "gpu-memory-leaked and waits for the vendor"),
        ("IDLE+DRAIN", "gpu-reset-required on GPU-that-has-vanished"),
    ],
)
def test_a_node_that_is_out_for_more_than_a_past_fault_is_not_resumed(site, state, reason):
    site.fake_slurm(scontrol=f"   State={state} ThreadsPerCore=1\n   Reason=cuwhy: {reason} [root@2026-01-01]")
    hook(site, "health", "resume = true")
    assert site.slurm_calls() == ["show node n1"]


def test_a_node_is_not_resumed_while_a_stranger_holds_its_exclusive_gpu(site):
    reason = f"cuwhy: gpu-exclusive-busy on {site.node.gpus[0].uuid}"
    site.fake_slurm(scontrol=f"   State=IDLE+DRAIN ThreadsPerCore=1\n   Reason={reason} [root@2026-01-01]")
    assert "resumed_from" in hook(site, "health", "resume = true")[1]
    site.start("context", cgroup=DOCKER)
    assert "resumed_from" not in hook(site, "health", "resume = true")[1]


def test_resume_is_opt_in_and_needs_a_clean_look(site):
    site.fake_slurm(
        scontrol="   State=IDLE+DRAIN ThreadsPerCore=1\n   Reason=cuwhy: gpu-memory-leaked [root@2026-01-01]"
    )
    hook(site, "health", DRAIN)
    site.node.fault("nvmlInit", 999)
    hook(site, "health", "resume = true")
    assert not any("UNDRAIN" in call for call in site.slurm_calls())
    site.node.fault("nvmlInit", "")
    hook(site, "health", "resume = true")
    assert site.slurm_calls()[-1] == "update NodeName=n1 State=UNDRAIN"


def test_a_timeout_does_not_drain(site):
    site.node.fault("nvmlInit", "hang")
    outcome, event = hook(site, "prolog", DRAIN, "--timeout", "1")
    assert (outcome.code, event["findings"][0]["id"], site.slurm_calls()) == (0, "driver-unresponsive", [])


def test_bad_settings_and_bad_usage_neither_kill_nor_drain(site):
    (orphan,) = site.start("context", "fork", "exit", **JOB)
    outcome, event = hook(site, "prolog", f'reap = "gpu"\n{DRAIN}\nresume = "maybe"')
    assert (outcome.code, alive(orphan), site.slurm_calls(), "would_drain" in event) == (0, True, [], True)
    assert [site.cuwhy("hook", *words).code for words in [[], ["slurm-epilogue"], ["slurm-epilog", "--nonsense"]]] == [
        0,
        0,
        0,
    ]


def test_task_prolog_prints_one_line_for_an_unfit_gpu(site):
    assert hook(site, "task-prolog")[0].out == ""
    site.start("name=\nexport A=b", "context", "fork", "exit")
    outcome, _ = hook(site, "task-prolog")
    assert (outcome.code, outcome.out.count("\n")) == (0, 1)
    assert outcome.out.startswith("print cuwhy: on n1, 520 MiB on GPU 0")
    assert hook(site, "task-prolog", SLURM_LOCALID="1")[0].out == ""


@pytest.mark.parametrize(
    ("program", "point", "code"),
    [
        ("exit 75", "prolog", 1),
        ("exit 75", "epilog", 1),
        ("exit 75", "task-prolog", 0),
        ("exit 1", "epilog", 0),
        ("kill -SEGV $$", "epilog", 0),
        ("trap '' TERM; exec sleep 100", "epilog", 0),
        (None, "epilog", 0),
    ],
)
def test_the_wrapper_fails_only_on_the_reserved_code(tmp_path, program, point, code):
    if program:
        (tmp_path / "cuwhy").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "cuwhy").chmod(0o755)
    text = (PROJECT / "deploy/slurm/cuwhy-hook").read_text()
    wrapper = tmp_path / f"cuwhy-{point}"
    wrapper.write_text(re.sub("/usr(/local)?/bin/cuwhy", f"{tmp_path}/cuwhy", text).replace("seconds=55", "seconds=1"))
    assert run([shutil.which("sh"), wrapper], env=JOB, timeout=60).code == code


@pytest.mark.parametrize(("point", "code"), [("prolog", UNFIT), ("epilog", 0), ("health", 0)])
def test_hardware_that_needs_a_reset_drains_when_told_to(site, point, code):
    site.node.gpus[0].health = {"uncorrected": 1}
    reason = f"cuwhy: ecc-uncorrectable on {site.node.gpus[0].uuid}"
    _, event = hook(site, point)
    assert (event["would_drain"], event["findings"][0]["action"], site.slurm_calls()) == (reason, "reset", [])
    outcome, event = hook(site, point, "drain = true")
    assert (outcome.code, event["drain"]) == (code, reason)


@pytest.mark.parametrize(
    ("health", "cause"), [({"clocks": 0x40}, "gpu-throttled"), ({"remap_pending": 1}, "gpu-reset-required")]
)
def test_hardware_that_still_works_is_reported_and_never_drains(site, health, cause):
    site.node.gpus[0].health = health
    _, event = hook(site, "health", f'drain = ["{cause}"]\n[severity]\ngpu-throttled = "error"')
    assert ([found["id"] for found in event["findings"]], site.slurm_calls()) == ([cause], [])


@pytest.mark.parametrize(("cause", "resumed"), [("gpu-memory-orphaned", True), ("gsp-timeout", False)])
def test_without_the_kernel_log_only_a_node_drained_for_holders_resumes(site, cause, resumed):
    site.node.remove("/dev/kmsg")
    site.fake_slurm(scontrol=f"   State=IDLE+DRAIN ThreadsPerCore=1\n   Reason=cuwhy: {cause} [root@2026-01-05]")
    assert ("resumed_from" in hook(site, "health", "resume = true")[1]) == resumed
