"""The PTX in the source, which the simulated driver never reads, against NVIDIA's assembler."""

import re

import pytest
from support.outcome import PROJECT, run

SOURCES = {
    str(path.relative_to(PROJECT)): text
    for path in sorted((PROJECT / "src").rglob("*.[ch]pp"))
    if re.search(r"^\.visible \.entry", text := path.read_text(), re.M)
}


def modules_in(source):
    """Each raw string that holds a kernel. The probe's gets its first lines at run time, with one of two targets."""
    for body in re.findall(r'R"\((.*?)\)"', source, re.S):
        if ".entry" in body and ".version" in body:
            yield body
        elif ".entry" in body:
            (version,) = re.findall(r'"(\.version [\d.]+)\\n', source)
            yield from (f"{version}\n.target {target}{body}" for target in re.findall(r'"(sm_\d+)"', source))


def test_the_guards_and_the_probes_are_found():
    assert sum(len(list(modules_in(source))) for source in SOURCES.values()) >= 3
    assert "src/tracer/guard/kernels.cpp" in SOURCES


@pytest.fixture
def ptxas():
    # CUDA 12's, since 13 no longer has the oldest of these GPUs.
    path = next(PROJECT.glob("build/tools/lib/*/site-packages/nvidia/cuda_nvcc/bin/ptxas"), None)
    if path is None:
        pytest.skip("needs ptxas: run `make tools`")
    return path


@pytest.mark.parametrize("path", sorted((PROJECT / "src" / "kernels").glob("*.ptx")), ids=lambda path: path.name)
def test_the_active_tests_kernels_assemble_for_each_gpu_that_gets_them(ptxas, path, tmp_path):
    since_volta = ["sm_70", "sm_86", "sm_90", "sm_120"]
    for gpu in {"tensor_sm90": ["sm_90a"], "tensor_sm70": since_volta}.get(path.stem, ["sm_50", *since_volta]):
        outcome = run([ptxas, f"--gpu-name={gpu}", "--warning-as-error", path], cwd=tmp_path)
        assert outcome.code == 0, outcome


@pytest.mark.parametrize("gpu", ["sm_50", "sm_70", "sm_90", "sm_120"])
@pytest.mark.parametrize("name", SOURCES)
def test_it_assembles(ptxas, name, gpu, tmp_path):
    modules = list(modules_in(SOURCES[name]))
    assert modules
    for module in modules:
        (tmp_path / "module.ptx").write_text(module)
        outcome = run([ptxas, f"--gpu-name={gpu}", "--warning-as-error", "module.ptx"], cwd=tmp_path)
        assert outcome.code == 0, outcome
