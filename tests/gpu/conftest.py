"""Tests on a real GPU. They make faults only from temporary folders, variables and their own processes."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.outcome import cuwhy


@pytest.fixture(scope="session")
def facts():
    return json.loads(cuwhy("snapshot", "--passive", "--unmasked").out)


@pytest.fixture(autouse=True)
def gpu(facts):
    gpus = facts["probes"].get("nvml", {}).get("report", {}).get("gpus")
    if not gpus:
        pytest.skip("no GPU")
    return gpus[0]


@pytest.fixture
def folder():
    """Unlike pytest's own, one that a probe can still read after giving up root."""
    path = Path(tempfile.mkdtemp(prefix="cuwhy-test-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def check():
    return lambda *arguments, **env: cuwhy("--json", *arguments, env={**os.environ, **env})
