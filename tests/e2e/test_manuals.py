"""The man page and the completions, given to the real groff, bash and zsh."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from support.outcome import cuwhy, run


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def test_the_man_page_has_all_that_help_has():
    needs("groff")
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"], input=cuwhy("generate", "man").out)
    assert (page.code, page.err) == (0, "")
    commands = re.findall(r"^  (\w+)  ", cuwhy("--help").out.split("Commands:")[1].split("Examples:")[0], re.M)
    assert {"check", "run", "generate"} < set(commands)
    for command in commands:
        section = re.search(rf"^   {command}\n(.*?)^ {{0,3}}\S", page.out, re.M | re.S)[1]
        options, examples = cuwhy(command, "--help").out.split("Examples:")
        for text in [*re.findall(r"--(?!help)[a-z-]+", options), *examples.strip().splitlines()]:
            assert text.strip() in section, command
        assert all(line.startswith("  ") for line in examples.splitlines()[1:]), "the examples were reflowed"


@pytest.fixture(scope="module", params=["bash", "zsh"])
def complete(request, tmp_path_factory):
    """Types a line and a tab into a real shell, and gives what the line became."""
    shell = request.param
    needs(shell)
    folder = tmp_path_factory.mktemp(shell)
    (folder / "_cuwhy").write_text(cuwhy("generate", shell).out)
    (folder / "job output.log").touch()
    (folder / "image").mkdir()
    (folder / "image.json").touch()
    start = {
        "bash": (["bash", "--norc"], ". ./_cuwhy"),
        "zsh": (["zsh", "-f"], "fpath=($PWD $fpath); autoload compinit; compinit -u -D; bindkey -e"),
    }
    command, setup = start[shell]
    ours, theirs = pty.openpty()
    options = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "cwd": folder, "start_new_session": True}
    process = subprocess.Popen(command, env={"PATH": os.defpath, "TERM": "xterm", "HOME": str(folder)}, **options)

    def enter(keys):
        os.write(ours, keys.encode())
        screen = ""
        while not (found := re.search(r"<<([^%\n]*)>>", screen)):
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096).decode()
        return found[1]

    enter(f"{setup}; cuwhy() {{ printf '<<%s>>\\n' \"$*\"; }}; cuwhy\n")
    yield lambda line: enter(f"cuwhy {line}\t\n")
    process.kill()
    process.wait()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("typed", "whole"),
    [
        ("expl", "explain"),
        ("--pass", "--passive"),
        ("--json --pass", "--json --passive"),
        ("check --format prom", "check --format prometheus"),
        ("check --format=prom", "check --format=prometheus"),
        ("who --format prom", "who --format prom"),
        ("--ignore no-g", "--ignore no-gpu"),
        ("causes driver-dup", "causes driver-duplicate-copies"),
        ("hook slurm-ep", "hook slurm-epilog"),
        ("explain jo", "explain job output.log"),
        ("check --root ima", "check --root image"),
        ("reap --job jo", "reap --job jo"),
        ("reap --roo", "reap --roo"),
        ("run --gu", "run --guard"),
        ("run --stall 5 sha256s", "run --stall 5 sha256sum"),
        ("run --guard -- cat jo", "run --guard -- cat job output.log"),
        ("run true --gu", "run true --gu"),
        ("fix -- sha256s", "fix -- sha256sum"),
    ],
)
def test_completion(complete, typed, whole):
    assert complete(typed).rstrip("/") == whole
