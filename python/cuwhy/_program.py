from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cuwhy.report import Report

OUT_OF_MEMORY = frozenset({"oom-own-process", "oom-other-process", "oom-fragmentation", "allocation-size-absurd"})


class Error(Exception):
    """The program is not there, or gave no report. A fault that it finds is a report, and no exception."""


def program() -> str:
    """The path of $CUWHY_PROGRAM, or of the program that was installed with this package, or of the one on PATH."""
    if chosen := os.environ.get("CUWHY_PROGRAM"):
        return chosen
    folder = Path(__file__).absolute().parent.parent
    # As `pip install --target` has it, as a prefix with lib/pythonX.Y/site-packages does, and as Debian does.
    for prefix in (folder, folder.parent.parent.parent):
        if found := shutil.which("cuwhy", path=prefix / "bin"):
            return found
    if found := shutil.which("cuwhy"):
        return found
    raise Error("the cuwhy program is neither beside this package nor on PATH; install cuwhy again")


def report_of(arguments: list[str], text: bytes = b"", variables: dict[str, str] | None = None) -> Report:
    command = [program(), arguments[0], "--json", *arguments[1:]]
    try:
        done = subprocess.run(command, input=text, env=variables, capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot start {command[0]}: {error.strerror}") from error
    try:
        report: Report = json.loads(done.stdout)
    except ValueError:
        raise Error(done.stderr.decode(errors="replace").strip() or f"cuwhy ended with {done.returncode}") from None
    return report
