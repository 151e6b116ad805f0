import functools
import os
import shutil

import pytest
from support.node import Node
from support.outcome import run
from support.site import Site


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
