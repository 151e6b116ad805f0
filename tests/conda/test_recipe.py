"""The conda recipe, built and then installed with another Python than it was built with."""

import re
import shutil

import pytest
from support.installed import assert_has_manuals, assert_works, assert_works_from_python, succeeds
from support.outcome import PROJECT
from support.tracing import embedded_tracer


def test_build_and_install(tmp_path):
    for tool in ["rattler-build", "micromamba"]:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    channel, prefix = tmp_path / "channel", tmp_path / "env"
    recipe = PROJECT / "packaging" / "conda"
    succeeds("rattler-build", "build", "-r", recipe, "-c", "conda-forge", "--output-dir", channel, timeout=3600)
    channels = ["--override-channels", "-c", channel, "-c", "conda-forge"]
    succeeds("micromamba", "create", "-y", "-p", prefix, *channels, "cuwhy", "python=3.13", timeout=1800)
    shutil.rmtree(channel)
    program = prefix / "bin" / "cuwhy"
    assert_works(program, tmp_path)
    assert_works_from_python(prefix, tmp_path)
    assert_has_manuals(prefix)
    for file in [program, embedded_tracer(tmp_path, program)]:
        assert not re.search("RPATH|RUNPATH", succeeds("readelf", "--dynamic", file))
