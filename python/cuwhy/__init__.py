"""Say why CUDA fails, with the evidence and a fix. This package only calls the `cuwhy` program."""

from __future__ import annotations

import os
import sys
import traceback
from typing import TYPE_CHECKING, Any

from cuwhy._program import Error, program, report_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cuwhy.report import Report

__all__ = ["Error", "check", "explain", "program"]


def check(
    *paths: str | os.PathLike[str],
    arch: str | Sequence[str] = (),
    driver: str | None = None,
    passive: bool = False,
) -> Report:
    """Examines this machine with this Python's packages, or with the programs and environments in `paths`.

    `arch` ("sm_90") and `driver` ("580.65.06") describe another machine. `passive` starts no CUDA.
    """
    options = [f"--arch={one}" for one in ([arch] if isinstance(arch, str) else arch)]
    options += [f"--driver={driver}"] if driver else []
    options += ["--passive"] if passive else []
    # A notebook's kernel often runs in an environment that was never activated.
    variables = {name: value for name, value in os.environ.items() if name != "CONDA_PREFIX"}
    variables["VIRTUAL_ENV"] = sys.prefix
    names = [os.fspath(path) for path in paths]
    names = ["./" + name if name.startswith("-") else name for name in names]
    return report_of(["check", *options, *names], variables=variables)


def _text_of(error: BaseException) -> str:
    # By default Python prints only the first 15 members of an exception group.
    limits: dict[str, Any] = {"max_group_width": 1000} if sys.version_info >= (3, 11) else {}
    return "".join(traceback.TracebackException.from_exception(error, **limits).format())


def explain(failure: str | bytes | BaseException) -> Report:
    """Says what is behind an exception, or what ended the job that printed this text."""
    if isinstance(failure, BaseException):
        failure = _text_of(failure)
    if not isinstance(failure, (str, bytes)):
        raise TypeError(f"explain takes text or an exception, not {type(failure).__name__}")
    return report_of(["explain", "-"], failure.encode(errors="replace") if isinstance(failure, str) else failure)


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext cuwhy`."""
    from cuwhy import _notebook

    _notebook.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from cuwhy import _notebook

    _notebook.unload(shell)
