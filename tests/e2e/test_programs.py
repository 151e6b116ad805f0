"""`cuwhy check PATH` on programs and libraries."""

import json
import os
import random
import re
import shutil

import pytest
from support.binaries import build, fatbin, rpath, runpath
from support.node import RELEASE
from support.outcome import BUILD, PROJECT, cuwhy, run

H100 = ["--arch", "sm_90", "--driver", RELEASE]
ALL_GPUS = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]
# The mix in a real libtorch_cuda.so.
MIXED = (
    fatbin(*ALL_GPUS) * 40 + fatbin("sm_100a", "sm_103a") * 6 + fatbin("sm_90a") + fatbin("sm_89") + fatbin("sm_110")
)


def check(path, *options, **env):
    return cuwhy("check", "--json", path, *(options or H100), env={"PATH": os.defpath, **env})


class TestGpuCode:
    @pytest.mark.parametrize(
        ("code", "gpu", "driver", "expected"),
        [
            (fatbin("sm_80"), "8.6", "580", None),
            (fatbin("sm_86"), "80", "580", "arch-unsupported"),
            (fatbin("sm_100"), "sm_120", "580", "arch-unsupported"),
            (fatbin("sm_90a"), "sm_90", "580", None),
            (fatbin("sm_90a", "compute_90a/8.4"), "sm_100", "580", "arch-unsupported"),
            (fatbin("sm_100f"), "sm_103", "580", None),
            (fatbin("compute_100f/9.0"), "sm_120", "580", "arch-unsupported"),
            (fatbin("sm_80", "compute_80/8.5"), "sm_90", "560", "jit-required"),
            (fatbin("sm_80", "compute_80/8.5"), "sm_90", "550.54.14", "ptx-too-new"),
            (fatbin("sm_90", "compute_90/8.8"), "sm_90", "535", None),
            (fatbin("sm_75", payload=bytes(8)) + fatbin("sm_100"), "sm_75", "580", "arch-unsupported"),
            (fatbin("sm_75", payload=bytes(8)) + fatbin("sm_100"), "sm_100", "580", None),
            (fatbin("compute_90/9.5"), "sm_90", "615", "ptx-too-new"),
            (fatbin("compute_90/9.5"), "sm_90", "620", "jit-required"),
            (MIXED, "sm_89", "580", None),
            (MIXED, "sm_121", "580", None),
            (MIXED, "sm_110", "580", "arch-unsupported"),
            (MIXED, "sm_70", "580", "arch-unsupported"),
        ],
        ids=lambda value: "code" if isinstance(value, bytes) else None,
    )
    def test_what_runs_where(self, tmp_path, code, gpu, driver, expected):
        outcome = check(build(tmp_path / "app", code=code, program=True), "--arch", gpu, "--driver", driver)
        assert outcome.problems + outcome.notes == ([expected] if expected else [])
        assert outcome.code == (expected not in (None, "jit-required"))

    def test_a_jetson_may_need_code_of_its_own(self, tmp_path):
        app = build(tmp_path / "app", code=fatbin("sm_80", "sm_86"), program=True)
        check(app, "--arch", "sm_87", "--driver", "540").only("arch-unsupported", "warning", saying="JetPack")
        check(app, "--arch", "sm_87", "--driver", "595").quiet()
        build(app, code=fatbin("sm_80", "sm_87"), program=True)
        check(app, "--arch", "sm_87", "--driver", "540").quiet()

    def test_one_of_two_source_files(self, tmp_path):
        app = build(tmp_path / "app", code=fatbin("sm_80", "sm_90") + fatbin("sm_80"), program=True)
        check(app).only("arch-unsupported", "warning", saying="only 1 of 2")

    def test_on_this_machine_live_passive_and_from_a_snapshot(self, node, tmp_path):
        node.healthy()
        library = build(node.path("/work/libkernels.so"), code=fatbin("sm_100"))
        build(node.path("/work/app"), "", runpath("$ORIGIN"), needs=[library], program=True)
        for options in [[], ["--passive"]]:
            node.cuwhy("check", "--json", "app", *options).only(
                "arch-unsupported", saying=["app -> libkernels.so", "-arch=sm_90"]
            )
        (tmp_path / "node.json").write_text(node.cuwhy("snapshot").out)
        check(library, "--from", tmp_path / "node.json").only("arch-unsupported")
        assert cuwhy("--json", "--from", "-", input=node.cuwhy("snapshot", "app").out).problems == ["arch-unsupported"]
        build(library, code=fatbin("sm_90"))
        assert "should run on it" in node.cuwhy("check", "app").out

    @pytest.mark.parametrize("flags", [[], ["-Xfatbin=-compress-all"], ["-rdc=true"], ["-G"]], ids=str)
    def test_against_cuobjdump(self, tmp_path, flags):
        search = os.pathsep.join([os.environ["PATH"], *map(str, PROJECT.glob("build/tools/cuda/bin"))])
        if not shutil.which("nvcc", path=search) or not shutil.which("cuobjdump", path=search):
            pytest.skip("needs nvcc and cuobjdump")
        (tmp_path / "k.cu").write_text("__global__ void k(int* p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); }")
        targets = ["75,code=sm_75", "90a,code=sm_90a", "80,code=compute_80", "100f,code=[sm_100f,compute_100f]"]
        tools = {"env": {**os.environ, "PATH": search}, "cwd": tmp_path}
        built = run(["nvcc", *flags, *(f"-gencode=arch=compute_{target}" for target in targets), "k.cu"], **tools)
        assert built.code == 0, built
        run(["objcopy", "--remove-section=__nv_relfatbin", "a.out", "loaded"], **tools)
        listed = run(["cuobjdump", "-lelf", "-lptx", "loaded"], **tools).out
        theirs = sorted((kind == "ptx", int(arch)) for arch, kind in re.findall(r"sm_(\d+)[af]?\.(cubin|ptx)", listed))
        snapshot = json.loads(cuwhy("snapshot", "--passive", tmp_path / "a.out").out)
        file = snapshot["programs"]["targets"][0]["files"][0]
        ours = [target for group in file["code"] for target in group["targets"] * group["units"]]
        assert sorted((target["ptx"], target["arch"]) for target in ours) == theirs != []
        assert {(target["arch"], target["suffix"]) for target in ours} >= {(75, ""), (90, "a"), (100, "f")}
        release = re.search(r"release (\d+)", run(["nvcc", "--version"], **tools).out)[1]
        assert file["runtime"] == int(release) * 1000


class TestVersions:
    @pytest.mark.parametrize(("driver", "expected"), [("580", []), ("525.60.13", []), ("470", ["driver-too-old"])])
    def test_shared_and_static_runtime(self, tmp_path, driver, expected):
        runtime = build(tmp_path / "libcudart.so.12")
        shared = build(tmp_path / "shared", "", runpath("$ORIGIN"), needs=[runtime], program=True)
        static = build(
            tmp_path / "static", 'const char* names[] = {"cuLibraryLoadData", "/cudart.shm.%x"};', program=True
        )
        assert [check(app, "--driver", driver).problems for app in (shared, static)] == [expected] * 2

    def test_forward_compatibility(self, node):
        node.healthy(release="535.104.05")
        runtime = build(node.path("/work/libcudart.so.12"))
        build(
            node.path("/work/app"), "", runpath("$ORIGIN"), needs=[runtime], code=fatbin("compute_80/8.8"), program=True
        )
        node.cuwhy("check", "--json", "app").only("ptx-too-new")
        assert node.cuwhy("check", "--json", "app", LD_LIBRARY_PATH=node.install_compat()).problems == []


class TestLoader:
    @pytest.mark.parametrize("seed", range(40))
    def test_against_the_real_loader(self, tmp_path, seed):
        """Copies of a few libraries in several folders, each with search paths of its own."""
        choose = random.Random(seed)
        names = [f"libcublas{number}.so" for number in range(4)]
        stand_ins = [build(tmp_path / "link" / name) for name in names]

        def paths(up):
            folders = [
                choose.choice([f"$ORIGIN/{up}{name}", f"${{ORIGIN}}/{up}{name}", f"{tmp_path}/{name}"])
                for name in choose.sample("abc", 2)
            ]
            return choose.choice([[], [rpath(":".join(folders))], [rpath(folders[0])], [runpath(":".join(folders))]])

        for at, name in enumerate(names):
            for folder in choose.sample(["a", "b", "c", "a/glibc-hwcaps/x86-64-v2", "b/glibc-hwcaps/x86-64-v9"], 3):
                needs = [one for one in stand_ins[at + 1 :] if choose.random() < 0.5]
                build(
                    tmp_path / folder / name,
                    "",
                    *paths("../"),
                    choose.choice(["-O0", "-Wl,--hash-style=sysv"]),
                    needs=needs,
                )
        app = build(tmp_path / "app", "", *paths(""), needs=choose.sample(stand_ins, 2), program=True)
        (tmp_path / "link" / "app").symlink_to(app)
        env = {"LD_LIBRARY_PATH": ":".join(str(tmp_path / name) for name in choose.sample("abc", choose.randrange(3)))}
        if seed % 5 == 0:
            env["LD_PRELOAD"] = str(stand_ins[3])

        listing = run([tmp_path / "link" / "app"], env={**env, "LD_TRACE_LOADED_OBJECTS": "1"}).out
        target = json.loads(cuwhy("snapshot", "--passive", "--unmasked", tmp_path / "link" / "app", env=env).out)[
            "programs"
        ]["targets"][0]
        assert {os.path.realpath(file["taken"]["path"]) for file in target["files"][1:]} == {
            os.path.realpath(path) for path in re.findall(r"(/\S+libcublas\S+) \(", listing)
        }
        assert {problem["name"] for problem in target["problems"]} == set(re.findall(r"(\S+) => not found", listing))

    @pytest.mark.parametrize(
        ("flags", "old", "severity", "words"),
        [
            (["-Wl,-z,now"], {}, "error", "lacks the symbol cudnnNew"),
            (["-Wl,-z,lazy"], {}, "warning", "lacks the symbol cudnnNew"),
            ([], {"version": "CUDNN_1"}, "error", "lacks version CUDNN_2"),
        ],
    )
    def test_the_wrong_library_first(self, tmp_path, flags, old, severity, words):
        right = build(tmp_path / "own" / "libcudnn.so.9", "void cudnnNew() {}", version="CUDNN_2" if old else None)
        wrong = build(tmp_path / "system" / "libcudnn.so.9", "void cudnnOld() {}", **old)
        app = build(
            tmp_path / "app", "void use() { cudnnNew(); }", runpath("$ORIGIN/own"), *flags, needs=[right], program=True
        )
        check(app).quiet()
        outcome = check(app, LD_LIBRARY_PATH=str(wrong.parent))
        outcome.only(
            "library-version-conflict",
            severity,
            [words, f"{wrong}: found through LD_LIBRARY_PATH", f"{right}: would do"],
        )
        assert (run([app], env={"LD_LIBRARY_PATH": str(wrong.parent)}).code != 0) == (severity == "error")

    def test_missing_and_where_it_is(self, tmp_path):
        library = build(tmp_path / "cuda" / "lib64" / "libcublas.so.11")
        app = build(tmp_path / "bin" / "app", needs=[library], program=True)
        check("app", PATH=str(app.parent)).only("library-missing", saying="app -> libcublas.so.11")
        check(app, CUDA_HOME=str(tmp_path / "cuda")).only(
            "library-missing", saying=f"export LD_LIBRARY_PATH={library.parent}"
        )

    def test_the_driver_need_not_be_here_but_a_stub_on_its_own_path_is_a_fault(self, tmp_path):
        stub = shutil.copy(BUILD / "sim" / "stub.so", tmp_path / "libcuda.so.1")
        check(build(tmp_path / "app", needs=[stub], program=True)).quiet()
        check(build(tmp_path / "app", "", rpath(tmp_path), needs=[stub], program=True)).only("driver-stub-loaded")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda elf: elf[:40], "truncated inside its ELF header"),
        (lambda elf: elf[:3000], "truncated"),
        (lambda elf: elf[:18] + b"\x28\0" + elf[20:], "another architecture"),
        (lambda elf: elf[:16] + b"\1\0" + elf[18:], "an object or core file"),
        (lambda _: b"", "an empty file"),
        (lambda _: b"hello", "not an ELF file"),
        (lambda _: b"#!/bin/sh\n", "a script"),
        (lambda _: b"PK\3\4", "unpack it"),
    ],
    ids=range(8),
)
def test_odd_files(tmp_path, damage, words):
    app = build(tmp_path / "app", program=True)
    app.write_bytes(damage(app.read_bytes()))
    outcome = check(app)
    assert (outcome.code, outcome.out, words in outcome.err) == (2, "", True), outcome


def test_damaged_gpu_code_is_unchecked_and_bad_options_are_refused(tmp_path):
    app = build(tmp_path / "app", code=fatbin("sm_80")[:-9], program=True)
    assert check(app).quiet().unchecked == {f"the GPU code in {app}": "its GPU code is damaged"}
    for arguments in [
        [app, "--arch", "hopper"],
        [app, "--driver", "12.4"],
        [app, "--arch", "120", "--driver", "535"],
        [tmp_path],
        [tmp_path / "none"],
    ]:
        assert check(*arguments).code == 2
