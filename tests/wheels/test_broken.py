"""Each fault is named first. Its printed fix is run, and then the check is clean and the package works."""

from typing import NamedTuple

import pytest
from support.outcome import pasted_line
from support.tracing import PROGRAMS
from support.wheels import CUDA_12, CUDA_13, SOURCES, conda, shell

TORCH = "import torch; assert torch.version.cuda; torch.backends.cudnn.version()"
TORCH_12 = TORCH + "; assert torch.version.cuda.startswith('12.')"
VISION = "import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)"
JAX = """import warnings; warnings.simplefilter('error')
import jax; from jaxlib import gpu_solver; assert gpu_solver._cusolver"""
# What the plugin tests as it starts, as far as that needs no driver.
JAX_STARTS = """import importlib, pkgutil, jax_plugins
(found,) = pkgutil.iter_modules(jax_plugins.__path__)
plugin = importlib.import_module('jax_plugins.' + found.name)
plugin._load_nvidia_libraries(); plugin._import_extensions()
assert plugin.cuda_versions.cusparse_get_version() >= 12100 and '/libcupti.so' in open('/proc/self/maps').read()"""
TENSORFLOW = "+ 'tensorflow[and-cuda]==2.20.0'"
TENSORFLOW_GPU = "import tensorflow; assert tensorflow.test.is_built_with_cuda()"
CUDF = "+ 'cudf-cu13==26.8.*'"
CUPY_12 = "import cupy; from cupy.cuda import nvrtc; assert nvrtc.getVersion()[0] == 12"
ONNX = "import onnxruntime; assert 'CUDAExecutionProvider' in onnxruntime.get_available_providers()"
NVCC = """import subprocess, sysconfig, tempfile
source = tempfile.NamedTemporaryFile('w', suffix='.cu')
source.write('#include <cuda/std/type_traits>\\n'); source.flush()
nvcc = sysconfig.get_path('purelib') + '/nvidia/cu13/bin/nvcc'
subprocess.run([nvcc, '-cubin', '-o', '/dev/null', source.name], check=True)"""
CONFLICT, MISSING, ABI = "library-version-conflict", "library-missing", "extension-abi-mismatch"


class Case(NamedTuple):
    steps: list
    cause: str
    works: str
    driver: str = CUDA_13
    arch: str = "sm_90"


BROKEN = {
    "old-cudnn": Case(["+ torch==2.14.0", "+ nvidia-cudnn-cu13==9.13.0.50"], CONFLICT, TORCH),
    "cudnn-twin-removed": Case(
        ["+ torch==2.14.0", "+ --no-deps nvidia-cudnn-cu12==9.10.2.21", "- nvidia-cudnn-cu12"], MISSING, TORCH
    ),
    "nccl-twin-removed": Case(
        ["+ torch==2.14.0", "+ --no-deps nvidia-nccl-cu12==2.27.3", "- nvidia-nccl-cu12"], MISSING, TORCH
    ),
    "cudnn-twins": Case(["+ torch==2.14.0", "+ --no-deps nvidia-cudnn-cu12==9.10.2.21"], CONFLICT, TORCH),
    "wheel-removed": Case(["+ torch==2.8.0", "- nvidia-cusparselt-cu12"], MISSING, TORCH),
    "old-nccl": Case(["+ torch==2.10.0", "+ nvidia-nccl-cu12==2.21.5"], CONFLICT, TORCH),
    "nvcc-and-headers": Case(
        [
            "+ torch==2.14.0 nvidia-cuda-nvcc==13.2.86 nvidia-nvvm==13.2.86 nvidia-cuda-crt==13.2.86 "
            "nvidia-cuda-cccl==13.0.85"
        ],
        "toolkit-mismatch",
        NVCC,
    ),
    "old-torchaudio": Case(["+ torch==2.8.0", "+ --no-deps torchaudio==2.7.1"], ABI, "import torchaudio", CUDA_12),
    "torchaudio-for-cuda-13": Case(["+ torch==2.10.0 torchaudio==2.11.0"], CONFLICT, "import torchaudio"),
    "old-torchvision": Case(["+ torch==2.10.0", "+ --no-deps torchvision==0.23.0 numpy pillow"], ABI, VISION),
    "torch-for-newer-driver": Case(
        ["+ torch==2.14.0 torchvision==0.29.2 torchaudio==2.11.1"],
        "driver-too-old",
        f"{TORCH_12}; import torchaudio; {VISION}",
        CUDA_12,
    ),
    "old-bitsandbytes": Case(
        ["+ torch==2.14.0 bitsandbytes==0.45.5"],
        MISSING,
        "import pathlib, bitsandbytes as b; "
        "assert (pathlib.Path(b.__file__).parent / 'libbitsandbytes_cuda130.so').exists()",
    ),
    "bitsandbytes-and-triton": Case(
        ["+ torch==2.6.0 bitsandbytes==0.45.0 setuptools"], CONFLICT, "import bitsandbytes"
    ),
    "jax-plugin": Case(["+ 'jax[cuda13]==0.10.2'", "+ jax-cuda13-plugin==0.9.2 jax-cuda13-pjrt==0.9.2"], CONFLICT, JAX),
    "jax-without-plugin": Case(["+ jax==0.10.2"], "cpu-only-build", JAX),
    "cupy-twins": Case(["+ cupy-cuda12x==14.2.0", "+ cupy-cuda13x==14.2.0"], "driver-too-old", CUPY_12, CUDA_12),
    "cupy-twin-removed": Case(
        ["+ 'cupy-cuda12x[ctk]==14.2.0'", "+ --no-deps cupy-cuda13x==14.2.0", "- cupy-cuda13x"], MISSING, CUPY_12
    ),
    "cupy-and-newer-nvrtc": Case(
        ["+ 'cupy-cuda12x[ctk]==14.2.0' nvidia-cuda-nvrtc==13.0.88"], "driver-too-old", CUPY_12, CUDA_12
    ),
    "cupy-on-volta": Case(["+ cupy-cuda13x==14.2.0"], "arch-unsupported", CUPY_12, arch="sm_70"),
    "onnxruntime-twins": Case(["+ 'onnxruntime-gpu[cuda,cudnn]==1.32.0'", "+ onnxruntime"], CONFLICT, ONNX),
    "onnxruntime-for-newer-driver": Case(["+ torch==2.8.0 onnxruntime-gpu==1.32.0"], "driver-too-old", ONNX, CUDA_12),
    "with-pip": Case(
        [
            "{python} -m venv {prefix}",
            "{prefix}/bin/pip install -q onnxruntime-gpu==1.32.0",
            "+ torch==2.14.0",
            "+ onnxruntime",
        ],
        CONFLICT,
        ONNX,
    ),
    "uv-project": Case(
        [
            "uv init -q --no-workspace --bare --name app -p {python}",
            "uv add -q -p {python} torch==2.10.0 torchaudio==2.11.0",
        ],
        CONFLICT,
        "import subprocess, sys; "
        "subprocess.run(['uv', 'sync', '--locked', '--project', sys.prefix + '/..'], check=True); import torchaudio",
    ),
    "pixi-cupy": Case(
        [
            "pixi init -q -c conda-forge && pixi workspace system-requirements add cuda 13",
            "CONDA_OVERRIDE_CUDA=13.0 pixi add -q python=3.12 cupy cuda-version=13.0",
        ],
        "driver-too-old",
        CUPY_12,
        CUDA_12,
    ),
    "jax-old-cusparse": Case(
        ["+ 'jax[cuda12]==0.10.2'", "+ --no-deps nvidia-cusparse-cu12==12.0.2.55"], CONFLICT, JAX_STARTS
    ),
    "jax-without-cupti": Case(["+ 'jax[cuda12]==0.10.2'", "- nvidia-cuda-cupti-cu12"], MISSING, JAX_STARTS),
    "jax-without-pjrt": Case(["+ 'jax[cuda13]==0.10.2'", "- jax-cuda13-pjrt"], CONFLICT, JAX_STARTS),
    "jax-two-plugins": Case(["+ 'jax[cuda13]==0.10.2'", "+ jax-cuda12-plugin==0.10.2"], MISSING, JAX_STARTS),
    "flashinfer-stale-kernels": Case(
        ["+ torch==2.8.0 flashinfer-python==0.5.3 flashinfer-cubin==0.5.2"], CONFLICT, "import flashinfer"
    ),
    "tensorflow-twins": Case([TENSORFLOW, "+ tensorflow-cpu==2.20.0"], CONFLICT, TENSORFLOW_GPU),
    "tensorflow-twin-removed": Case(
        [TENSORFLOW, "+ tensorflow-cpu==2.20.0", "- tensorflow-cpu"], MISSING, TENSORFLOW_GPU
    ),
    "onnxruntime-for-older-cuda": Case(["+ torch==2.14.0 onnxruntime-gpu==1.22.0"], MISSING, ONNX),
    "rapids-old-rmm": Case([CUDF, "+ 'rmm-cu13==26.6.*'"], CONFLICT, "import cudf"),
    "rapids-twin-removed": Case(
        [CUDF, "+ --no-deps 'pylibcudf-cu12==26.8.*'", "- pylibcudf-cu12"], MISSING, "import cudf"
    ),
    "rapids-for-newer-driver": Case([CUDF], "driver-too-old", f"import cudf; {CUPY_12}", CUDA_12),
    "vllm-for-newer-driver": Case(["+ vllm==0.35.0"], "driver-too-old", f"{TORCH_12}; import vllm", CUDA_12),
    "extension-from-source": Case(
        [
            "+ torch==2.8.0 setuptools",
            f"cp -r {PROGRAMS / 'extension'} .",
            f"uv build -q --sdist --no-build-isolation -p {{prefix}} -o {SOURCES} extension",
            "+ --no-cache --no-build-isolation cuwhy-test-extension",
            "+ torch==2.10.0",
        ],
        ABI,
        "import cuwhy_test_extension",
    ),
    "pixi-wheels": Case(
        [
            "pixi init -q -c conda-forge && pixi add -q python=3.12",
            # pixi would otherwise fetch this list of conda's names for wheels from a server of its own.
            """echo {{}} >names.json && sed -i '/^channels/a conda-pypi-map.conda-forge = "names.json"' pixi.toml""",
            "pixi add -q --pypi cupy-cuda13x==14.2.0",
        ],
        "driver-too-old",
        CUPY_12,
        CUDA_12,
    ),
    "conda-cupy": Case([conda("cupy cuda-version=13.0", "conda")], "driver-too-old", CUPY_12, CUDA_12),
    "mamba-cupy": Case([conda("cupy cuda-version=13.0", "mamba")], "driver-too-old", CUPY_12, CUDA_12),
    "conda-cpu-torch": Case([conda("'pytorch=*=cpu*'")], "cpu-only-build", TORCH),
}


@pytest.mark.parametrize("name", BROKEN)
def test_the_printed_fix_repairs_it(real, name):
    case = BROKEN[name]
    environment = real(case.steps)
    before = environment.cuwhy("check", arch=case.arch, driver=case.driver)
    assert before.problems[:1] == [case.cause], before
    line = pasted_line(before.report["findings"][0])
    print(before.report["findings"][0]["summary"], line, sep="\n")
    shell(line)
    after = environment.cuwhy("check", arch=case.arch, driver=case.driver)
    assert (after.code, after.problems) == (0, []), after
    code, said = environment.python(case.works)
    assert code == 0, said


def test_apply_and_the_way_back(real):
    case = BROKEN["old-torchaudio"]
    environment = real(case.steps)
    applied = environment.cuwhy("fix", "--apply", "--yes", driver=case.driver)
    assert (applied.code, applied.problems, environment.python(case.works)[0]) == (0, [], 0), applied
    shell(applied.report["restore"])
    assert environment.cuwhy("check", driver=case.driver).problems == [case.cause]
    assert environment.python(case.works)[0] != 0
