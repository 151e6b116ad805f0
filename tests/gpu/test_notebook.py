"""`%load_ext cuwhy` with real frameworks on a real GPU."""

import importlib.util
import os
import re
import sys

import pytest
from support.outcome import run
from support.plugin import PACKAGE

SHELL = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(colors="nocolor")
for cell in sys.argv[1:]:
    shell.run_cell(cell, store_history=True)
"""
CELLS = [
    """import torch
# So that the test leaves the GPU to others.
torch.cuda.set_per_process_memory_fraction(2**31 / torch.cuda.mem_get_info()[1])
def mib(count): return torch.ones(count, 2**18, device="cuda")
corner = mib(512)[0, :4]
layer = torch.nn.Linear(1024, 1024, bias=False, device="cuda")
loss = layer(mib(128).view(-1, 1024)).sum()""",
    "mib(256)",
    "def step():\n    batch = mib(700)\n    return batch * 2\nstep()",
    "before = torch.cuda.memory_allocated()\ndel corner, loss\n%cuwhy_release out",
    "print('freed', (before - torch.cuda.memory_allocated()) // 2**20)",
]


def run_cells(folder, package, *cells):
    for name in [package, "IPython"]:
        if not importlib.util.find_spec(name):
            pytest.skip(f"needs {name}")
    path = f"{PACKAGE['PYTHONPATH']}:{os.environ.get('PYTHONPATH', '')}"
    variables = {**os.environ, **PACKAGE, "PYTHONPATH": path, "IPYTHONDIR": str(folder)}
    outcome = run([sys.executable, "-c", SHELL, "%load_ext cuwhy", *cells], env=variables)
    print(outcome.out[outcome.out.find("cuwhy: ") :])
    outcome.held = {name: int(size) for size, name in re.findall(r"(?m)^ +(\d+) MiB  (\S+)", outcome.out)}
    return outcome


def test_out_of_memory_lists_the_holders_and_the_advice_frees_them(tmp_path):
    outcome = run_cells(tmp_path, "torch", *CELLS)
    assert "cuwhy: error[oom-own-process]" in outcome.out, outcome
    assert {"this": 700, "corner": 512, "Out[3]": 256, "layer": 4}.items() <= outcome.held.items(), outcome
    assert outcome.held["loss"] >= 128, outcome
    assert int(re.search(r"freed (\d+)", outcome.out)[1]) >= 700 + 512 + 256 + 128, outcome


LIMITED = {
    "cupy": "import cupy as np; np.get_default_memory_pool().set_limit(size=2**30)",
    "jax": "import os; os.environ['XLA_PYTHON_CLIENT_MEM_FRACTION'] = '0.02'; import jax.numpy as np",
}


@pytest.mark.parametrize("package", LIMITED)
def test_the_arrays_of_other_frameworks(tmp_path, package):
    cells = ["data = {'a': np.zeros(2**26, 'float32')}", "np.zeros((8, 2**28), 'float32').sum().item()"]
    outcome = run_cells(tmp_path, package, LIMITED[package], *cells)
    assert outcome.held["data"] == 256, outcome


def test_a_failed_assertion_needs_a_restart(tmp_path):
    fault = "import torch; torch.ones(3, device='cuda')[torch.tensor([7], device='cuda')].item()"
    outcome = run_cells(tmp_path, "torch", fault, "torch.ones(3, device='cuda').sum().item()")
    assert re.search(r"(?s)cuwhy: error\[device-assert\].*Only a restart.*unusable since cell \[2\]", outcome.out)


def test_a_childs_fault_needs_no_restart(tmp_path):
    passed_on = "raise RuntimeError('the child said: CUDA error: device-side assert triggered')"
    outcome = run_cells(tmp_path, "torch", "import torch; torch.ones(3, device='cuda')", passed_on)
    assert ("error[device-assert]" in outcome.out, "Only a restart" in outcome.out) == (True, False), outcome
