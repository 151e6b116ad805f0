"""Small made-up cases of each kind that tests/wheels builds from real wheels."""

import os
import re

import pytest
from support.binaries import Environment, build, fatbin
from support.binaries import check_environment as check
from support.outcome import pasted_line

STALE = "void use() { _ZN3c105ErrorC2Ei(); }"
GUARDED = "try:\n    from . import {}\nexcept ImportError:\n    pass\n"


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "venv")


def extension(env, name, source="void use() { _ZN3c105ErrorC1Ev(); }", **options):
    return build(env.site / name, source, needs=[env.c10, *options.pop("needs", [])], **options)


def plan(outcome):
    """Without the quotes that each version needs."""
    return re.sub(r"'([\w-]+==[\d.]+)'", r"\1", pasted_line(outcome.report["findings"][0]))


class TestOptionalExtensions:
    def test_one_for_a_single_gpu_generation(self, env):
        env.torch()
        general = extension(env, "vllm/_C_any.so", code=fatbin("sm_80", "sm_90"))
        larger = extension(env, "vllm/attention/_hopper.so", code=fatbin("sm_90a") * 3)
        env.install("vllm", "0.35.0", general, larger)
        check(env).quiet()
        outcome = check(env, arch="sm_80").quiet(["arch-unsupported"])
        assert "vllm.attention._hopper" in outcome.report["findings"][0]["summary"]

    def test_a_packages_only_extension_is_optional_if_its_import_is_guarded(self, env):
        kernels = extension(env.torch(), "fast/_kernels.so", code=fatbin("sm_90a"))
        env.install("fast", "1.0", kernels, env.write("fast/__init__.py", GUARDED.format("_kernels")))
        check(env, arch="sm_80").quiet(["arch-unsupported"])
        env.write("fast/__init__.py", "from . import _kernels\n")
        check(env, arch="sm_80").only("arch-unsupported")

    def test_a_whole_package_that_an_application_brings_for_some_gpus(self, env):
        env.torch().install("hopper-ops", "1.0", extension(env, "hopper_ops/_C.so", code=fatbin("sm_90")))
        env.install("all-ops", "1.0", extension(env, "all_ops/_C.so", code=fatbin("sm_80", "sm_90")))
        check(env, arch="sm_80").only("arch-unsupported", saying="TORCH_CUDA_ARCH_LIST=8.0")
        env.install("server", "1.0", requires=["hopper_ops", "all-ops==1.0"])
        check(env, arch="sm_80").quiet(["arch-unsupported"])

    def test_builds_for_other_releases_of_pytorch(self, env):
        env.torch()
        builds = [extension(env, f"addon/libaddon_torch{release}.so", STALE) for release in (23, 24)]
        check(env.install("addon", "1.0", *builds)).quiet(["extension-abi-mismatch"])
        check(env.install("addon", "1.0", *builds, extension(env, "addon/libaddon_torch25.so"))).quiet()

    def test_builds_for_each_version_of_a_library_that_is_absent(self, env, tmp_path):
        env.torch()
        builds = [
            extension(env, f"codec/libcore{major}.so", needs=[build(tmp_path / f"libavutil.so.{major}")])
            for major in (6, 7)
        ]
        check(env.install("codec", "1.0", *builds)).quiet(["library-missing"])

    @pytest.mark.parametrize(
        ("source", "problems"),
        [
            (GUARDED.format("_ops"), []),
            (GUARDED.format("_ops").replace("pass", "raise RuntimeError('no')"), ["extension-abi-mismatch"]),
            ("from ._ops import add\n", ["extension-abi-mismatch"]),
        ],
    )
    def test_how_it_is_imported_decides(self, env, source, problems):
        env.torch().install("ext", "1.0", extension(env, "ext/_ops.so", STALE), env.write("ext/__init__.py", source))
        assert check(env).problems == problems

    def test_one_that_loads_does_not_excuse_a_package_for_another_pytorch(self, env):
        files = [extension(env.torch(), "torchaudio/libtorchaudio.so", STALE), extension(env, "torchaudio/small.so")]
        outcome = check(env.install("torchaudio", "2.4.1", *files, requires=["torch==2.4.1"]))
        outcome.only("extension-abi-mismatch")
        assert plan(outcome) == f"{env.python} -m pip install torch==2.5.1 torchaudio==2.5.1"


class TestFaults:
    def test_a_jax_plugin_of_another_release(self, env):
        env.install("jax", "0.6.2").install("jaxlib", "0.6.2")
        check(env.install("jax-cuda12-plugin", "0.6.0")).only(
            "library-version-conflict", saying=["does not match jaxlib 0.6.2", "'jax[cuda12-local]==0.6.2'"]
        )

    def test_a_jaxlib_that_jax_refuses(self, env):
        env.install("jax", "0.6.2", requires=["jaxlib<=0.6.2,>=0.6.2"]).install("jaxlib", "0.6.0")
        check(env.install("jax-cuda12-plugin", "0.6.0")).only("library-version-conflict", saying="with jaxlib 0.6.0")

    @pytest.mark.parametrize(("pin", "is_faulty"), [("9.24.0.43", True), ("9.10.9.1", False), ("9.1.0.70", False)])
    def test_only_an_older_cudnn_wheel(self, env, pin, is_faulty):
        outcome = check(env.torch(requires=[f'nvidia-cudnn-cu12=={pin}; platform_system == "Linux"']))
        outcome.only("library-version-conflict", saying="install 'torch==2.5.1'") if is_faulty else outcome.quiet()

    @pytest.mark.parametrize(("version", "is_faulty"), [("12.0.2.55", True), ("12.5.10.65", False)])
    def test_a_library_older_than_jax_accepts(self, env, version, is_faulty):
        wanted = 'nvidia-cusparse-cu12>=12.1.0.106; sys_platform == "linux" and extra == "with-cuda"'
        env.install("jaxlib", "0.6.2").install("jax-cuda12-plugin", "0.6.2", requires=[wanted])
        outcome = check(env.install("nvidia-cusparse-cu12", version))
        outcome.only("library-version-conflict", saying="-cu12>=12.1.0.106'") if is_faulty else outcome.quiet()

    def test_a_jax_plugin_without_its_other_half(self, env):
        env.install("jaxlib", "0.6.2").install("jax-cuda12-plugin", "0.6.2", requires=["jax-cuda12-pjrt==0.6.2"])
        check(env).only("library-version-conflict", saying="jax-cuda12-pjrt is not installed")
        check(env.install("jax-cuda12-pjrt", "0.6.2")).quiet()

    def test_two_jax_plugins(self, env):
        env.install("jaxlib", "0.10.2").install("jax-cuda12-plugin", "0.10.2").install("jax-cuda13-plugin", "0.10.2")
        check(env).only("library-version-conflict", "warning", ["can use only one", "uninstall -y jax-cuda12-plugin"])

    def test_flashinfers_kernels_of_another_release(self, env):
        check(env.install("flashinfer-python", "0.6.14").install("flashinfer-jit-cache", "0.6.14+cu130")).quiet()
        check(env.install("flashinfer-cubin", "0.6.13")).only(
            "library-version-conflict", saying="uninstall -y flashinfer-cubin"
        )
        check(env, FLASHINFER_DISABLE_VERSION_CHECK="1").quiet()

    @pytest.mark.parametrize(
        ("version", "triton", "is_faulty"),
        [("0.45.0", "3.2.0", True), ("0.45.1", "3.2.0", False), ("0.45.0", "3.1.0", False)],
    )
    def test_bitsandbytes_with_a_newer_triton(self, env, version, triton, is_faulty):
        library = build(env.site / "bitsandbytes/libbitsandbytes_cuda124.so")
        outcome = check(env.torch().install("triton", triton).install("bitsandbytes", version, library))
        outcome.only("library-version-conflict", saying="'bitsandbytes>0.45.0'") if is_faulty else outcome.quiet()

    def test_tensorflow_and_its_cpu_build(self, env):
        outcome = check(env.install("tensorflow", "2.20.0").install("tensorflow-cpu", "2.20.0"))
        assert outcome.problems == ["library-version-conflict"], outcome
        assert "uninstall -y tensorflow-cpu tensorflow && " in plan(outcome)

    def test_a_package_that_lost_its_python_files_too(self, env):
        files = [env.write("pylibcudf/__init__.py", ""), build(env.site / "pylibcudf/column.so")]
        env.install("pylibcudf-cu13", "26.8.0", *files)
        files[1].unlink()
        check(env).quiet()
        files[0].unlink()
        check(env).only("library-missing", saying=["1 of its libraries is gone", "such as pylibcudf-cu12"])

    def test_a_triton_for_another_pytorch(self, env):
        env.torch(requires=["triton==3.1.0"]).install("triton", "3.4.0")
        check(env).only("library-version-conflict", "warning", "torch.compile")

    def test_a_leftover_wheel_of_the_same_library_is_not_pytorchs(self, env):
        env.torch(requires=["nvidia-cusparse-cu12==12.3.1"])
        check(env.install("nvidia-cusparse", "12.6.3", build(env.site / "nvidia/cu13/lib/libcusparse.so.12"))).quiet()

    def test_rapids_from_two_releases(self, env):
        env.install("cudf-cu12", "25.10.0", requires=["rmm-cu12==25.10.*"]).install("rmm-cu12", "25.8.0")
        check(env).only("library-version-conflict", saying="install 'cudf-cu12==25.10.0'")

    def test_nvcc_against_other_headers(self, env):
        env.install("nvidia-cuda-runtime", "13.0.96").install("nvidia-cuda-nvcc", "13.2.86")
        check(env).quiet()
        check(env.install("nvidia-cuda-cccl", "13.0.85")).only(
            "toolkit-mismatch", "warning", "'nvidia-cuda-nvcc==13.0.*'"
        )

    def test_files_that_went_with_a_twin(self, env):
        unused = env.torch().nvidia("cufft", "11.2.1", "libcufftw.so.11")
        unused.unlink()
        check(env).quiet()
        (env.site / "nvidia/cudnn/lib/libcudnn.so.9").unlink()
        found = check(env).report["findings"][0]
        assert (found["id"], "nvidia-cudnn-cu13" in str(found["evidence"])) == ("library-missing", True)
        assert pasted_line(found).endswith("--force-reinstall --no-deps 'nvidia-cudnn-cu12==9.10.2.21'")

    def test_condas_cupy_is_of_the_environments_cuda(self, env):
        (env.prefix / "conda-meta").mkdir()
        for record in ["cupy-14.0.1-py312h1_0", "cuda-version-13.0-h1_3"]:
            (env.prefix / "conda-meta" / f"{record}.json").touch()
        check(env).quiet()
        check(env, driver="570").only("driver-too-old", saying="cupy 'cuda-version>=11.8,<13'")

    def test_bitsandbytes_without_a_build_for_this_cuda(self, env):
        env.torch().install("bitsandbytes", "0.41.0", build(env.site / "bitsandbytes/libbitsandbytes_cuda121.so"))
        check(env).only("library-missing", saying=["libbitsandbytes_cuda124.so", "'bitsandbytes>0.41.0'"])
        env.write("bitsandbytes/cextension.py", "def _find_cuda_libs(): ...")
        check(env).quiet()

    @pytest.mark.parametrize(
        ("library", "requirement"),
        [("libcudnn.so.8", "'nvidia-cudnn-cu12==8.*'"), ("libnvToolsExt.so.1", "'nvidia-nvtx-cu12<12.9'")],
    )
    def test_the_wheel_that_has_the_library(self, env, tmp_path, library, requirement):
        env.write("onnxruntime/capi/build_and_package_info.py", "cuda_version = '12.2'\n")
        provider = build(
            env.site / "onnxruntime/capi/libonnxruntime_providers_cuda.so", needs=[build(tmp_path / library)]
        )
        check(env.install("onnxruntime-gpu", "1.18.0", provider)).only("library-missing", saying=requirement)


class TestPlans:
    def test_two_findings_share_one(self, env):
        outcome = check(env.install("cupy-cuda12x", "14.2.0").install("cupy-cuda13x", "14.2.0"), driver="570")
        assert outcome.problems == ["driver-too-old", "library-version-conflict"]
        assert plan(outcome).replace(f"{env.python} -m pip ", "").split(" && ") == [
            "install --force-reinstall --no-deps cupy-cuda12x==14.2.0",
            "uninstall -y cupy-cuda13x cupy-cuda12x",
            "install cupy-cuda12x==14.2.0",
        ]
        assert outcome.report["findings"][1]["fix"] == ["the fix for driver-too-old above covers this too"]

    def test_companions_and_twins_follow_pytorch(self, env):
        env.torch(cuda="13.0", version="2.14.0", requires=["nvidia-nccl-cu13==2.30.7"]).install(
            "nvidia-nccl-cu13", "2.30.7"
        )
        env.install("torchaudio", "2.11.0+cu130").install("torchvision", "0.29.2+cu130", requires=["torch>=2.14"])
        first, removal, last = plan(check(env, driver="570")).split(" && ")
        assert first == last == f"{env.python} -m pip install torch==2.10.0 torchaudio==2.10.0 torchvision==0.25.0"
        assert removal.endswith("uninstall -y nvidia-nccl-cu13 nvidia-nccl-cu12")

    def test_pytorch_goes_back_to_the_one_that_an_application_pins(self, env):
        env.torch(cuda="12.8", version="2.9.1")
        env.install("vllm", "0.11.0", extension(env, "vllm/_C.so", STALE), requires=["torch==2.8.0"])
        assert plan(check(env)).endswith("pip install torch==2.8.0")

    def test_an_older_application_leaves_the_newer_ones_extensions_behind(self, env):
        env.torch(cuda="13.0", version="2.14.0").install("vllm", "0.35.0", requires=["torch==2.14.0", "codec"])
        for name in ["codec", "mine"]:
            env.install(name, "1.0", extension(env, f"{name}/_C.so"))
        outcome = check(env, driver="570")
        outcome.only("driver-too-old", saying=["codec came with the present vllm", "mine may then have to be built"])
        assert "uninstall -y codec && " in plan(outcome)

    def test_cupy_takes_the_newest_nvrtc_wheel(self, env):
        env.install("nvidia-cuda-nvrtc", "13.0.88").install("nvidia-cublas", "13.1.0.3")
        check(env.install("nvidia-cuda-nvrtc-cu12", "12.9.86"), driver="570").quiet()
        check(env.install("cupy-cuda12x", "14.2.0")).quiet()
        removal = "nvidia-cublas nvidia-cuda-nvrtc"
        check(env, driver="570").only("driver-too-old", saying=["newest NVRTC wheel, 13.0", removal])
        assert removal in plan(check(env.install("cupy-cuda13x", "14.2.0"), driver="570"))

    def test_a_rebuild_that_may_only_fetch_the_same_wheel(self, env):
        env.torch().install("flash-attn", "2.8.0", extension(env, "flash_attn_2_cuda.so", STALE))
        check(env).only("extension-abi-mismatch", saying=["--no-binary flash-attn", "FLASH_ATTENTION_FORCE_BUILD=TRUE"])

    def test_no_release_for_this_python(self, tmp_path):
        env = Environment(tmp_path / "venv", python="3.14").torch(cuda="13.0", version="2.14.0", code=fatbin("sm_70"))
        found = check(env, arch="sm_70", driver="535").only("driver-too-old", saying="no release of torch")
        assert "pip" not in str(found["fix"])

    @pytest.mark.parametrize(("python", "version"), [("3.12", "1.23.2"), ("3.14", "1.24.1")])
    def test_a_release_that_has_a_wheel_for_this_python(self, tmp_path, python, version):
        env = Environment(tmp_path / "venv", python=python).install("onnxruntime", "1.23.2")
        first, removal, _ = plan(check(env, driver="570")).split(" && ")
        assert first.endswith(f"install 'onnxruntime-gpu[cuda,cudnn]=={version}'")
        assert removal.endswith("uninstall -y onnxruntime onnxruntime-gpu")

    def test_a_release_newer_than_the_tables_is_not_known(self, env):
        check(env.torch(version="9.1.0")).quiet()
        env.install("torchvision", "8.0.0", extension(env, "torchvision/_C.so"), requires=["torch==9.0.0"])
        check(env).only("extension-abi-mismatch", "warning", "is not known")

    def test_uv_and_its_projects(self, tmp_path):
        env = Environment(tmp_path / "a project" / ".venv").install("cupy-cuda13x", "14.2.0")
        (env.prefix / "pyvenv.cfg").write_text("uv = 0.9.0\n")
        assert plan(check(env, driver="570")).startswith(
            f"uv pip install -p '{env.prefix}' 'cupy-cuda12x[ctk]==14.2.0'"
        )
        (env.prefix.parent / "uv.lock").touch()
        (env.prefix.parent / "pyproject.toml").write_text('[project]\ndependencies = ["cupy_cuda13x>=14"]')
        project = f"--project '{env.prefix.parent}'"
        assert plan(check(env, driver="570")).startswith(
            f"uv remove --no-sync {project} cupy-cuda13x && uv add {project}"
        )

    @pytest.mark.parametrize(("folder", "command"), [("env", "micromamba install"), (".pixi/envs/default", "pixi add")])
    def test_conda_and_pixi(self, tmp_path, folder, command):
        env = Environment(tmp_path / folder).torch(cuda=None)
        (env.prefix / "conda-meta").mkdir()
        (env.prefix / "conda-meta" / "history").write_text("# cmd: /opt/micromamba create -p env\n")
        (env.prefix / "conda-meta" / "pytorch-2.5.1-cpu_mkl_py312_h1.json").touch()
        check(env, driver="570").only("cpu-only-build", saying=[command, "'pytorch=*=cuda*' 'cuda-version>=11.8,<13'"])


class TestApply:
    @pytest.fixture
    def env(self, tmp_path):
        """Its `uv` installs the right JAX plugin, unless UV_FAILS is set."""
        env = Environment(tmp_path / "venv").install("jaxlib", "0.6.2").install("jax-cuda12-plugin", "0.6.0")
        (env.prefix / "pyvenv.cfg").write_text("uv = 0.9.0\n")
        rename = f"cd {env.site} && mv jax_cuda12_plugin-0.6.0.dist-info jax_cuda12_plugin-0.6.2.dist-info"
        (tmp_path / "uv").write_text(f'#!/bin/sh\necho "ran $*"\n[ -z "$UV_FAILS" ] && {rename}\n')
        (tmp_path / "uv").chmod(0o755)
        return env

    def apply(self, env, *options, answer="", **variables):
        path = f"{env.prefix.parent}:{os.defpath}"
        return check(env, command=["fix", "--apply", *options], answer=answer, PATH=path, **variables)

    @pytest.mark.parametrize(("options", "answer"), [(["--yes"], ""), ([], "y\n")])
    def test_it_repairs_checks_again_and_gives_the_way_back(self, env, options, answer):
        outcome = self.apply(env, *options, answer=answer).quiet()
        assert outcome.err.index("cuwhy will run this") < outcome.err.index("ran pip install")
        assert outcome.report["restore"].endswith("--force-reinstall --no-deps 'jax-cuda12-plugin==0.6.0'")
        assert "nothing was changed" in self.apply(env, "--yes").quiet().err

    @pytest.mark.parametrize("answer", ["", "n\n"])
    def test_without_consent_nothing_runs(self, env, answer):
        outcome = self.apply(env, answer=answer)
        assert (outcome.code, "ran pip" in outcome.err, "add --yes" in outcome.err) == (1, False, True), outcome

    def test_an_installer_that_fails(self, env):
        outcome = self.apply(env, "--yes", UV_FAILS="1")
        assert "this command failed: uv pip install" in outcome.err
        assert (outcome.code, outcome.problems) == (1, ["library-version-conflict"])

    def test_it_refuses_a_system_python(self, env):
        (env.prefix / "pyvenv.cfg").unlink()
        outcome = self.apply(env, "--yes")
        assert (outcome.code, "never changes a system Python" in outcome.err) == (2, True), outcome

    @pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
    @pytest.mark.parametrize("part", ["prefix", "site"])
    def test_root_refuses_another_users(self, env, part):
        os.chown(getattr(env, part), 12345, 12345)
        outcome = self.apply(env, "--yes")
        assert (outcome.code, "another user" in outcome.err, "ran pip" in outcome.err) == (2, True, False), outcome
