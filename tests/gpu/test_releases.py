"""The real allocators of the oldest and the newest PyTorch, from `make gpu-fixtures`."""

import sys

import pytest
from support.outcome import BUILD
from support.tracing import PROGRAMS, Tracer


@pytest.fixture(params=["2.1.2", "2.16.0"])
def allocate(request, tmp_path):
    folder = BUILD / "gpu-fixtures" / f"torch-{request.param}"
    if not folder.exists():
        pytest.skip("needs `make gpu-fixtures`")
    return lambda name, *options: Tracer(tmp_path, {})(
        [sys.executable, PROGRAMS / "allocator.py", folder, name], *options
    )


def test_tensors_that_pile_up(allocate):
    location = allocate("piles_up").only("oom-own-process", saying="tensors that pile up")["location"]
    assert location["function"] == "piles_up"
