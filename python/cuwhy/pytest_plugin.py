"""`pytest --cuwhy`. Every pytest run loads this file, so it only adds the options; the rest is in `_testrun`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Iterator


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cuwhy", "finding the test behind a CUDA error")
    # Three flags, since one with an optional value would take the path in `pytest --cuwhy tests`.
    for flag, mode, text in [
        ("--cuwhy", "plain", "Trace CUDA calls, and fail the test that caused each error."),
        ("--cuwhy=guard", "guard", "Also find kernels that write just outside an allocation."),
        ("--cuwhy=fence", "fence", "Also find reads past an allocation's end."),
    ]:
        group.addoption(flag, dest="cuwhy", action="store_const", const=mode, help=text)
    parser.addini("cuwhy_options", "More options for `cuwhy run`, such as --keep-pools.", type="args")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Iterator[None]:
    if getattr(early_config.known_args_namespace, "cuwhy", None):
        from cuwhy._testrun import launcher

        launcher.prepare(early_config, args)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cuwhy_ignore(*causes): this test causes these, or any CUDA error, on purpose.")
    if config.getoption("cuwhy"):
        from cuwhy._testrun import launcher

        launcher.join(config)
