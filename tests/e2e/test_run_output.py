"""`cuwhy run` reads the program's output, names native lines, and keeps secrets."""

import os
import pty
import subprocess
import sys

import pytest
from support.outcome import BUILD, CUWHY, cuwhy, run
from support.tracing import driver_as_package, scenario

MISMATCH = "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"
RAISE = [sys.executable, "-c", f"raise RuntimeError('{MISMATCH}')"]


def compile_c(folder, source, *flags):
    (folder / "app.c").write_text(source)
    built = run(["gcc", "-D_GNU_SOURCE", "-w", "-o", "app", "app.c", *flags], cwd=folder)
    assert built.code == 0, built
    return folder / "app"


def test_an_error_that_only_the_output_shows(simulated, tmp_path):
    (tmp_path / "train.py").write_text(f"\nraise RuntimeError('{MISMATCH}')\n")
    outcome = simulated([sys.executable, "train.py"])
    assert outcome.only("device-mismatch")["location"]["line"] == 2
    assert outcome.report["ending"]["kind"] == "exception"
    unread = simulated([sys.executable, "train.py"], "--no-read-output")
    assert (unread.problems, unread.report["ending"]["kind"]) == ([], "failed")


@pytest.mark.parametrize(("labels", "count"), [([""], 1), (["[rank0]: ", "[rank1]: "], 2)])
def test_an_assertion_counts_once_however_many_threads_fail_it(simulated, tmp_path, labels, count):
    line = "{}Loss.cu:245: nll_loss: block: [0,0,0], thread: [{},0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
    (tmp_path / "log").write_text("".join(line.format(label, thread) for label in labels for thread in range(32)))
    traced = simulated(["sh", "-c", "cat log; exit 1"])
    assert (traced.only("device-assert")["count"], " times" in traced.err) == (count, False)
    assert cuwhy("explain", "--json", tmp_path / "log").only("device-assert")["count"] == count


@pytest.mark.parametrize("options", [[], ["--no-read-output"]])
@pytest.mark.parametrize(
    ("kernel", "notes"),
    [
        ("N2at6native15nll_loss_insistE", ["a label is"]),
        ("N2at6native18indexSelect_insistE", ["an index is outside the table"]),
        ("21fused_nll_loss_insist", []),
    ],
)
def test_a_kernel_of_pytorchs_tells_an_assertion_that_was_not_printed(simulated, tmp_path, kernel, notes, options):
    (tmp_path / "train.py").write_text(
        f"""import driver as cuda
cuda.start()
module = cuda.make("cuModuleLoadData", cuda.PTX.replace("_Z6insistPcjjj", "_Z{kernel}Pcjjj").encode())
cuda.launch(cuda.make("cuModuleGetFunction", module, b"_Z{kernel}Pcjjj"))
cuda.wait()
raise RuntimeError("CUDA error: device-side assert triggered")
"""
    )
    outcome = simulated([sys.executable, "train.py"], *options, PYTHONPATH=driver_as_package(tmp_path))
    finding = outcome.only("device-assert", saying=notes)
    assert outcome.err.count("note: ") == len(notes), outcome
    assert ("check the range of the labels" in finding["fix"][0]) == (not notes), outcome


@pytest.mark.parametrize(
    ("module", "packages", "own_file"),
    [
        ("vllm.worker", ["vllm"], "train.py"),
        ("vllm.worker", [], "worker.py"),
        ("mine.worker", ["mine"], "worker.py"),
        ("mine.transformers.worker", ["mine", "mine/transformers"], "worker.py"),
    ],
)
def test_a_checkout_of_a_library_is_not_the_users_code(simulated, tmp_path, module, packages, own_file):
    checkout = tmp_path / "src" / "vllm"
    worker = checkout / (module.replace(".", "/") + ".py")
    worker.parent.mkdir(parents=True)
    worker.write_text("import driver\ndef load():\n    driver.start()\n    driver.allocate(17 << 30)\n")
    for package in packages:
        (checkout / package / "__init__.py").touch()
    (tmp_path / "train.py").write_text(f"from {module} import load\nload()\n")
    outcome = simulated([sys.executable, "train.py"], PYTHONPATH=f"{checkout}:{driver_as_package(tmp_path)}")
    assert os.path.basename(outcome.report["findings"][0]["location"]["file"]) == own_file


@pytest.mark.parametrize("flags", [[], ["-O2", "-D_FORTIFY_SOURCE=2"]])
@pytest.mark.parametrize(
    "statement",
    [
        'fprintf(stderr, "CUDA error %d\\n", 209)',
        'printf("CUDA error %d\\n", 209)',
        'puts("CUDA error 209")',
        'fputs("CUDA error ", stderr), fwrite("209", 1, 3, stderr)',
        'for (char* at = "CUDA error 209\\n"; *at; ++at) fputc(*at, stderr)',
        'writev(2, (struct iovec[]){{"CUDA ", 5}, {"error 209", 9}}, 2)',
    ],
)
def test_each_way_of_writing(simulated, tmp_path, statement, flags):
    source = f"#include <stdio.h>\n#include <sys/uio.h>\nint main() {{ {statement}; return 1; }}"
    program = compile_c(tmp_path, source, *flags)
    plain, outcome = simulated.plain([program]), simulated([program])
    outcome.only("arch-unsupported")
    assert (outcome.out, outcome.err.startswith(plain.err)) == (plain.out, True)


def test_what_a_parent_captures_is_not_output(simulated):
    outcome = simulated(["sh", "-c", 'words=$("$@" 2>&1); exit 1', "sh", *RAISE])
    assert (outcome.code, outcome.problems) == (1, [])


def test_an_error_that_the_program_survived_is_a_warning(simulated):
    simulated(["sh", "-c", '"$@"; exit 0', "sh", *RAISE]).only("device-mismatch", "warning")


def test_the_rank_and_the_end_of_a_flood(simulated):
    outcome = simulated(["sh", "-c", 'seq 3000000; RANK=5 "$@"', "sh", *RAISE])
    assert outcome.only("device-mismatch")["subject"]["rank"] == 5


def test_the_streams_stay_the_terminal_itself():
    ours, theirs = pty.openpty()
    look = "import os; print(os.ttyname(1), os.ttyname(2), input('(Pdb) '))"
    os.write(ours, b"next\n")
    subprocess.run([CUWHY, "run", sys.executable, "-c", look], stdin=theirs, stdout=theirs, stderr=theirs, check=True)
    assert f"(Pdb) {os.ttyname(theirs)} {os.ttyname(theirs)} next" in os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)


def test_children_left_in_the_background_meet_no_loader_error():
    for _ in range(40):
        outcome = cuwhy("run", "sh", "-c", "/bin/echo a & /bin/echo b & /usr/bin/env /bin/echo c &")
        assert (sorted(outcome.out.split()), outcome.err.count("\n")) == (["a", "b", "c"], 1), outcome


def test_a_fatal_failure_is_told_while_the_program_lingers(simulated):
    with simulated.start(scenario("linger")) as job:
        assert any("error[illegal-memory-access]" in line for line in job.stderr)
        assert job.poll() is None
        job.terminate()


NATIVE = """
int cuInit(), cuDevicePrimaryCtxRetain(), cuCtxSetCurrent(), cuMemAlloc_v2();
static inline void reserve(void) { void* memory; cuMemAlloc_v2(&memory, 1L << 37); }
int main() { void* context; cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
    reserve(); return 1; }
"""


@pytest.mark.parametrize("flags", [[], ["-O2"], ["-no-pie", "-gz"]], ids=str)
def test_a_native_frame_has_its_file_and_line(simulated, tmp_path, flags):
    program = compile_c(tmp_path, NATIVE, "-g", *flags, BUILD / "sim" / "cuda.so")
    outcome = simulated([program])
    location = outcome.only("oom-own-process")["location"]
    assert (location["file"], location["line"], location["function"]) == ("app.c", 3, "reserve")
    assert outcome.evidence("failed")[0].endswith("from main (app.c:5)")


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["--hf-token", "open sesame"], ["--hf-token", "***"]),
        (["--api_key=sesame", "DB_PASSWORD=sesame"], ["--api_key=***", "DB_PASSWORD=***"]),
        (["https://me:sesame@example.org/a?x=1&token=sesame&y=2"], ["https://***@example.org/a?x=1&token=***&y=2"]),
        (["login('hf_sesameABCDEFGHIJKLMNOP')"], ["login('***')"]),
        (["-H", "Authorization: Bearer sesame0123456789abc"], ["-H", "Authorization: Bearer ***"]),
        (['{"password": "open sesame"}'], ['{"password": "***"}']),
        (
            ["AWS_SECRET_ACCESS_KEY = sesame", "password      = sesame"],
            ["AWS_SECRET_ACCESS_KEY = ***", "password      = ***"],
        ),
        (["wandb_api_key .......... sesame"], ["wandb_api_key .......... ***"]),
        (["HF_TOKEN = sesame0123456789abcdefgh"], ["HF_TOKEN = ***"]),
        (["input_token = hidden @ weights", "bad_token = 50257", "signature = *fp16,i32"], None),
        (["token = ids", "password = getpass()", "secret == guess", "the password is wrong"], None),
        (["--max-tokens", "5", "--tokenizer=gpt2", "--eos_token", "</s>", "hf_hub_download_something"], None),
    ],
)
def test_secrets_in_the_command(simulated, words, shown):
    assert simulated(["true", *words]).report["run"]["command"] == ["true", *(shown or words)]


def test_secrets_in_a_quoted_line():
    outcome = cuwhy("explain", input="train --token sesame: CUDA error: out of memory at s3://key:sesame@bucket/a")
    assert (outcome.code, "sesame" in outcome.out) == (1, False)
