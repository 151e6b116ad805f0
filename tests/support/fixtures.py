import functools
import os
import shutil

import pytest
from support.node import SYSTEM_LIBS, Gpu, Node
from support.outcome import run
from support.site import Site
from support.tracing import Tracer


@functools.cache
def sandbox_trouble():
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    return run(["bwrap", "--unshare-user", "--bind", "/", "/", "true"]).err.strip()


@pytest.fixture
def node(tmp_path):
    if trouble := sandbox_trouble():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the simulator needs user namespaces: {trouble}")
    mask = os.umask(0o022)
    yield Node(tmp_path)
    os.umask(mask)


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs real root")


@pytest.fixture
def site(node, as_root):
    if os.readlink("/proc/self/ns/pid") != "pid:[4026531836]":
        pytest.skip("needs the host's PID namespace")
    with Site(node) as running:
        yield running


@pytest.fixture
def simulated(tmp_path):
    """A tracer for this machine's own programs, with the simulated driver first on their path."""
    node = Node(tmp_path).healthy(Gpu(0, total_mib=16384))
    node.driver["without_nodes"] = 1
    node.describe_driver()
    libraries = tmp_path / "driver"
    libraries.symlink_to(node.path(SYSTEM_LIBS))
    tracer = Tracer(tmp_path, {"SIM_FOLDER": str(node.path("/sim")), "LD_LIBRARY_PATH": str(libraries)})
    tracer.node = node
    return tracer
