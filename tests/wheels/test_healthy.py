"""Freshly installed environments have no error on any GPU that they support."""

import time

import pytest
from support.wheels import CUDA_13, conda

TURING_ON = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
UP_TO_HOPPER = ["sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]

HEALTHY = {
    "torch-2.14": ("+ torch==2.14.0 torchvision==0.29.2 torchaudio==2.11.1", TURING_ON),
    "torch-2.10": ("+ torch==2.10.0 torchvision==0.25.0 torchaudio==2.10.0", ["sm_70", *TURING_ON]),
    "torch-2.8": ("+ torch==2.8.0 torchvision==0.23.0 torchaudio==2.8.0", ["sm_70", *TURING_ON]),
    "vllm": ("+ vllm==0.35.0 torch-c-dlpack-ext==0.1.5", TURING_ON),
    "sglang": ("+ --prerelease=allow sglang==0.5.23", TURING_ON[1:]),
    "bitsandbytes": ("+ torch==2.14.0 bitsandbytes==0.51.0", TURING_ON),
    "xformers": ("+ torch==2.8.0 xformers==0.0.32.post2", TURING_ON[1:]),
    "jax": ("+ 'jax[cuda13]==0.10.2'", TURING_ON),
    "tensorflow": ("+ torch==2.8.0 'tensorflow[and-cuda]==2.20.0'", TURING_ON[:5]),
    "cupy": ("+ 'cupy-cuda12x[ctk]==14.2.0'", sorted({*UP_TO_HOPPER, *TURING_ON})),
    "rapids": ("+ 'cudf-cu13==26.8.*'", TURING_ON),
    "onnxruntime": ("+ 'onnxruntime-gpu[cuda,cudnn]==1.32.0'", [arch for arch in TURING_ON if arch != "sm_100"]),
    "conda-torch": (conda("'pytorch=2.10=cuda*'"), TURING_ON),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_no_error(real, name):
    step, archs = HEALTHY[name]
    environment = real([step])
    for arch in archs:
        start = time.monotonic()
        outcome = environment.cuwhy("check", arch=arch, driver=CUDA_13)
        assert outcome.code == 0, outcome
        print(arch, outcome.problems, outcome.notes, f"{time.monotonic() - start:.2f} s")
