"""Text that users control stays text, in every format and in every line that is to be pasted."""

import json
import os
import re
import shutil

import pytest
from support.binaries import Environment, build
from support.node import EXCLUSIVE, RELEASE, Gpu
from support.outcome import BUILD, PROJECT, cuwhy, run
from support.pages import Page

HOSTILE = "\x1b[2J\x9b\u202e\r\n# <img>|\"'\\ $(touch hit)`touch hit`"
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
SAMPLE = re.compile(r'\w+(\{(\w+="([^"\\\n]|\\["\\])*",?)+\})? \d+')


def texts_in(value):
    """Each container, with the key of a text in it."""
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(part, str):
            yield value, key
        elif isinstance(part, (dict, list)):
            yield from texts_in(part)


def pasted_lines(report):
    steps = [step for found in report["findings"] for step in found["fix"] + found.get("workaround", [])]
    return [line for step in steps if not step.startswith("send this") for line in step.split("\n  ")[1:]]


def words_of(line, folder):
    """As a shell reads them, with no command to be found but one that would leave a mark."""
    outcome = run(
        ["sh", "-c", f"touch() {{ : >hit; }}; PATH=/none; printf '%s\\0' {line}"], cwd=folder, errors="replace"
    )
    assert not (folder / "hit").exists(), line
    return outcome.out.split("\0")[:-1]


def assert_inert(form, text):
    assert not CONTROLS.search(text), text
    if form == "markdown":
        prose = "\n".join(line for line in text.splitlines() if not line.startswith("    "))
        assert not re.search(r"(?<!\\)<img|^# ", prose, re.M), text
    if form == "html":
        Page(text)
    if form == "prometheus":
        assert all(line.startswith(("# HELP", "# TYPE")) or SAMPLE.fullmatch(line) for line in text.splitlines()), text
    if form == "nagios":
        assert (text.count("|"), "\n# " in text) == (1, False), text
    if form == "npd":
        assert text.count("\n") == 1, text


def try_every_text(snapshot, folder):
    """Spoils all the texts that the format leaves free, each alone and then all in one go."""
    free = []
    for holder, key in texts_in(snapshot):
        plain, holder[key] = holder[key], holder[key] + HOSTILE
        outcome = cuwhy("--json", "--from", "-", input=json.dumps(snapshot))
        holder[key] = plain
        if outcome.code == 2:
            continue
        free.append((holder, key, plain))
        if "touch hit" in outcome.out:
            for line in pasted_lines(outcome.report):
                words_of(line, folder)
            try_every_format(snapshot, [free[-1]], folder)
    try_every_format(snapshot, free, folder)


def try_every_format(snapshot, places, folder):
    for holder, key, plain in places:
        holder[key] = plain + HOSTILE
    path = folder / "spoilt.json"
    path.write_text(json.dumps(snapshot))
    for holder, key, plain in places:
        holder[key] = plain
    for form in ["text", "markdown", "html", "prometheus", "nagios", "npd"]:
        outcome = cuwhy("--from", path, "-v", "--unmasked", "--format", form)
        assert outcome.err == ""
        assert_inert(form, outcome.out)
    for command in [["who", "--from"], ["compare", PROJECT / "examples" / "healthy.json"], ["compare", path, path]]:
        outcome = cuwhy(*command, path)
        assert outcome.err == ""
        assert_inert("text", outcome.out)


@pytest.mark.parametrize("example", sorted((PROJECT / "examples").glob("*.json")), ids=lambda path: path.stem)
def test_every_text_of_a_snapshot(example, tmp_path):
    try_every_text(json.loads(example.read_text()), tmp_path)


@pytest.mark.parametrize("fault", [{"ownerless_mib": 9000}, {"compute_mode": 2}, {"health": {"recovery": 1}}], ids=str)
def test_every_text_of_a_snapshot_with_a_blocked_gpu(site, fault, tmp_path):
    site.node.healthy(Gpu(0, **fault), Gpu(1, compute_mode=EXCLUSIVE))
    site.start("context", "fork", "exit", CUDA_VISIBLE_DEVICES="1")
    try_every_text(site.cuwhy("snapshot", "--unmasked").report, tmp_path)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_every_text_of_a_report(form):
    report = cuwhy("--json", "--from", PROJECT / "examples" / "duplicate-copies.json").report
    for holder, key in texts_in(report["findings"]):
        holder[key] += HOSTILE
    report["findings"][0] |= {"fix": ["  <img>"], "workaround": ["first", "1. a list", "  <img>"]}
    text = cuwhy("explain", "-v", "--format", form, input=json.dumps(report)).out
    assert_inert(form, text)
    # Indented code is code only after a paragraph.
    assert form != "markdown" or (":**\n\n    <img>" in text and "\n1\\. a list\n\n    <img>" in text)


ODD_FOLDERS = ["/opt/it's $(touch hit) *", "/opt/a\tb\nc\x1b[2J%s\\n'`touch hit`", "/opt/caf\udce9"]


@pytest.mark.parametrize("folder", ODD_FOLDERS, ids=["marks", "controls", "latin-1"])
def test_shell_lines_carry_an_odd_path_exactly(node, folder, tmp_path):
    path = f"{node.healthy().install_stubs()}:{folder}"
    shown = node.cuwhy(LD_LIBRARY_PATH=path).out
    for text in [shown, node.cuwhy("fix", LD_LIBRARY_PATH=path).out]:
        assert_inert("text", text)
        (line,) = re.findall("^ *export .*", text, re.M)
        for shell in ["sh", "bash"]:
            script = 'eval "$0"; printf %s "$LD_LIBRARY_PATH" >value'
            assert run([shell, "-c", script, line], cwd=tmp_path).code == 0
            assert (tmp_path / "value").read_bytes() == os.fsencode(folder)
    assert not (tmp_path / "hit").exists()


def test_a_variable_in_a_pasted_line(node, tmp_path):
    node.healthy().in_docker().remove("/usr/lib/*/libcuda.*")
    outcome = node.check(NVIDIA_DRIVER_CAPABILITIES="utility $(touch hit)")
    (line,) = pasted_lines(outcome.report)
    assert words_of(line, tmp_path) == ["NVIDIA_DRIVER_CAPABILITIES=utility $(touch hit),compute"]


def test_a_packages_version_in_a_pasted_line(tmp_path):
    environment = Environment(tmp_path / "venv")
    library = build(environment.site / "tensorflow" / "libtensorflow_framework.so.2")
    environment.install("tensorflow", "2.18'$(touch hit)'", library)
    environment.write("tensorflow/python/platform/build_info.py", "('cuda_version', '12.5')")
    outcome = cuwhy(
        "check", "--json", environment.prefix, "--arch", "sm_90", "--driver", RELEASE, env={"CUDA_HOME": "/none"}
    )
    (line,) = pasted_lines(outcome.report)
    assert words_of(line, tmp_path)[-1] == "tensorflow[and-cuda]==2.18'$(touch hit)'"


def test_names_of_files_and_programs(tmp_path, simulated):
    folder = tmp_path / HOSTILE
    folder.mkdir()
    (folder / "log").write_text("cudaErrorAssert")
    program = shutil.copy(BUILD / "bin" / "linked", folder / HOSTILE)
    for outcome in [
        cuwhy("explain", folder / "log", folder / "log"),
        cuwhy("compare", folder),
        cuwhy("check", folder / "none"),
        cuwhy("check", program, "--arch", "sm_90", "-v"),
        cuwhy("causes", HOSTILE),
        simulated([program, "stale"]),
    ]:
        assert_inert("text", outcome.out + outcome.err)


def test_syslog_and_the_drain_reason(site):
    site.node.healthy().write("/etc/cuwhy.toml", "[slurm]\ndrain = true\n")
    site.node.write("/etc/slurm/gres.conf", "Name=gpu File=/dev/nvidia0\n")
    site.fake_slurm()
    name = '"\n\x1b[2J%n State=UP'[:15]
    site.start(f"name={name}", "context", "fork", "exit", SLURM_JOB_ID="7")
    site.cuwhy("hook", "slurm-epilog", SLURM_JOB_ID="7", SLURM_JOB_GPUS="0", SLURMD_NODENAME="gpu017")
    (event,) = site.logged()
    assert [entry["program"] for entry in event["would_reap"]] == [name]
    reason = f"cuwhy: gpu-memory-orphaned on {site.node.gpus[0].uuid}"
    assert site.slurm_calls()[-1] == f"update NodeName=gpu017 State=DRAIN Reason={reason}"
