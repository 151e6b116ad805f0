"""`cuwhy run` where the cause lies in the machine, in a crash or in a hang: what only the simulator can stage."""

import json
import os
import signal
import sys
import time

import pytest
from support.binaries import build
from support.holders import Holders
from support.node import SYSTEM_LIBS
from support.outcome import BUILD, cuwhy
from support.tracing import PROGRAMS, Traced, scenario


def python(program):
    return [sys.executable, "-c", f"import sys; sys.path.append({str(PROGRAMS)!r})\nfrom ctypes import CDLL\n{program}"]


def set_fault(tracer, call, action):
    tracer.node.fault(call, action)
    tracer.node.describe_driver()


def on_node(node, *command, **env):
    outcome = node.cuwhy("run", "--report", "/work/report.json", "--", *command, **env)
    return Traced(outcome, node.path("/work/report.json"))


class TestBeforeTheDriver:
    def test_no_driver_in_a_container(self, node):
        node.healthy().in_docker().remove("/dev/nvidia*", f"{SYSTEM_LIBS}/libcuda*", f"{SYSTEM_LIBS}/libnvidia*")
        on_node(node, "/opt/bin/holder", "init").only("container-no-gpu", saying="asked for: libcuda.so.1")
        on_node(node, "/opt/bin/linked").only("container-no-gpu")

    def test_the_check_uses_the_programs_own_variables(self, node):
        node.healthy().mounts += ["--ro-bind", "/usr/bin/env", "/usr/bin/env"]
        for setting, cause in [
            (f"LD_LIBRARY_PATH={node.install_stubs()}", "driver-stub-loaded"),
            (f"LD_LIBRARY_PATH={node.install_compat()}", "driver-library-shadowed"),
            ("CUDA_VISIBLE_DEVICES=7", "visible-devices-invalid"),
        ]:
            on_node(node, "/usr/bin/env", setting, "/opt/bin/holder", "init").only(cause, saying="cuInit returned")

    def test_two_copies_are_caught_in_the_act(self, simulated):
        simulated.node.install_copies("/opt/gpu")
        folder = simulated.node.path("/opt/gpu")
        outcome = simulated(
            python("CDLL('libcuda.so.1').cuInit(0)\nCDLL('libcuda.so').cuInit(0)"), LD_LIBRARY_PATH=str(folder)
        )
        outcome.only(
            "driver-duplicate-copies",
            saying=[f"{folder}/libcuda.so.1, by <string>:3", f"{folder}/libcuda.so, by <string>:4"],
        )

    def test_libcufile_aborts(self, simulated):
        set_fault(simulated, "cuFileDriverOpen", "abort")
        simulated.node.library(f"{SYSTEM_LIBS}/libcufile.so.0", "cufile")
        outcome = simulated(python("CDLL('libcufile.so.0').cuFileDriverOpen()"))
        outcome.only("gds-abort", saying=["SIGABRT inside cuFileDriverOpen", "libcufile.so.0, by <string>:3"])
        assert outcome.report["findings"][0]["fix"][0].endswith('\n  eval "$(cuwhy fix)"')

    def test_an_unrelated_failure_is_not_blamed_on_cuda(self, simulated):
        for program in ["raise KeyError", "CDLL('libcuda.so.1')\nimport driver\ndriver.start()\nimport os\nos.abort()"]:
            outcome = simulated(python(program))
            assert (outcome.code != 0, outcome.report["verdict"]) == (True, "ok"), outcome


class TestProbes:
    LOOK_UP = "import driver as d\nd.start()\nm = d.make('cuModuleLoadData', d.PTX.encode())\n"

    def test_nccls_search_does_not_hide_a_real_lack_of_code(self, simulated):
        search = self.LOOK_UP + "d.make('cuModuleGetFunction', m, b'ncclKernel_sm100')\n"
        simulated(python(search)).quiet()
        simulated(python(search + "d.make('cuModuleGetFunction', m, b'own_sm100')")).only(
            "arch-unsupported", saying="own_sm100"
        )

    def test_a_refusal_just_before_the_program_fails_is_mentioned(self, simulated):
        outcome = simulated(python(self.LOOK_UP + "d.make('cuModuleGetFunction', m, b'absent')\nsys.exit(1)"))
        assert outcome.only("cuda-error-unexplained", "warning", saying="absent")["confidence"] == "possible"

    FREE_TOO_LATE = """void work() {
        long context, memory;
        cuInit(0);
        cuCtxCreate_v2(&context, 0, 0);
        cuMemAlloc_v2(&memory, 4L);
        cuCtxDestroy_v2(context);
        cuMemFree_v2(memory);
    }"""

    @pytest.mark.parametrize(("name", "problems"), [("libcufile.so.0", []), ("libcustom.so", ["stale-handle"])])
    def test_only_nvidias_libraries_may_free_too_late(self, simulated, tmp_path, name, problems):
        library = build(tmp_path / name, self.FREE_TOO_LATE, "-std=gnu89", needs=[BUILD / "sim" / "cuda.so"])
        assert simulated(python(f"CDLL({str(library)!r}).work()\nsys.exit(1)")).problems == problems


def test_a_call_with_no_python_frame_is_placed_in_its_extension(simulated):
    program = "import atexit, driver as d\nd.start()\natexit.register(d.library.cuMemFree_v2, 64)"
    assert "_ctypes" in simulated(python(program)).evidence("failed")[0]


def test_other_holders_are_beside_the_point_when_no_gpu_would_do(simulated):
    with Holders() as holders:
        holders.start([BUILD / "bin" / "holder", "context", "allocate"], env=simulated.env)
        assert simulated(scenario("exhaust")).evidence("held by")
        assert simulated(scenario("allocate", 1 << 20)).evidence("held by") == []


class TestCrashes:
    @pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["first", "child"])
    def test_inside_a_call(self, simulated, wrapper):
        set_fault(simulated, "cuMemAlloc", "segv")
        simulated([*wrapper, *scenario("allocate", 1)]).only("crash-in-cuda-call", saying="SIGSEGV inside cuMemAlloc")

    def test_a_kill_inside_a_call_is_no_crash(self, simulated):
        set_fault(simulated, "cuMemAlloc", "kill")
        assert simulated(scenario("allocate", 1)).problems == []

    def test_on_a_stale_handle(self, simulated):
        simulated([BUILD / "bin" / "linked", "stale"]).only("stale-handle", saying="killed by SIGSEGV inside that call")
        simulated(scenario("stale", "event")).only("stale-handle", saying="an event is used after")


def wait_for_report(tracer, test):
    for _ in range(600):
        if tracer.report.exists() and test(report := json.loads(tracer.report.read_text())):
            return report
        time.sleep(0.05)
    raise AssertionError("no such report was written")


class TestWhileItRuns:
    def test_a_stall_is_reported_and_nothing_is_killed(self, simulated):
        with simulated.start(
            scenario("ranks", "rank 30 waits", "rank 30 absent", "rank 30 waits"), "--stall", "2"
        ) as job:
            report = wait_for_report(simulated, lambda report: report["findings"])
            still_running = job.poll() is None
            os.killpg(job.pid, signal.SIGTERM)
            printed = job.communicate()[1]
        finding = report["findings"][0]
        assert (still_running, finding["id"], finding["subject"]["rank"]) == (True, "rank-stalled", 1)
        assert finding["location"]["function"] == "rank"
        assert "still running" in printed
        assert json.loads(simulated.report.read_text())["verdict"] == "error"

    def test_a_stall_that_passes_is_a_warning_and_a_short_wait_is_none(self, simulated):
        simulated(scenario("rank", 2, "waits"), "--stall", "0.5").only("rank-stalled", "warning")
        simulated(scenario("rank", 0.5, "waits"), "--stall", "20").quiet()

    def test_the_report_is_written_at_the_first_failure(self, simulated):
        with simulated.start(scenario("fail_then", "sleep")) as job:
            report = wait_for_report(simulated, lambda report: True)
            job.terminate()
        assert (report["findings"][0]["id"], report["run"]["finished"]) == ("launch-config-invalid", False)

    def test_the_report_is_written_on_sigterm(self, simulated):
        with simulated.start(["sh", "-c", "trap '' TERM; echo; read line"]) as job:
            job.stdout.readline()
            job.terminate()
            assert wait_for_report(simulated, lambda report: True)["verdict"] == "unknown"


def test_explain_finds_the_first_failure_among_nodes(simulated, tmp_path):
    simulated(scenario("foreign_code"), RANK="5")
    simulated.report.rename(tmp_path / "early.json")
    simulated(scenario("launch_with", 0), RANK="0")
    first = cuwhy("explain", "--json", simulated.report, tmp_path / "early.json").report["findings"][0]
    assert (first["id"], first["subject"]["rank"]) == ("arch-unsupported", 5)


class TestOneFaultHidesNoOther:
    START = "import driver as d, threading, time\nd.start()\nfill, innocent, other, _ = d.kernels()\n"

    def test_a_survived_failure_and_a_fatal_one(self, simulated):
        outcome = simulated(
            python(self.START + "d.allocate(99 << 30)\nd.allocate(15 << 30)\nd.allocate(3 << 30)\nsys.exit(1)")
        )
        assert [found["summary"].split(" GiB")[0] for found in outcome.report["findings"]] == [
            "a request for 99.0",
            "a request for 3.0",
        ]

    def test_what_only_looked_like_a_retry(self, simulated):
        program = python(self.START + "d.allocate(17 << 30)\nd.allocate(9 << 30)\nsys.exit(1)")
        simulated(program).only("oom-own-process", "warning")
        elsewhere = "threading.Thread(target=lambda: [d.read(memory, 4), d.start(), d.read(memory, 2)]).start()"
        simulated(python(self.START + "memory = d.allocate(4)\n" + elsewhere)).only(
            "cuda-error-unexplained", saying="201"
        )

    def test_a_second_fault_after_a_reset(self, simulated):
        fault = "d.launch(d.kernels()[{}], 4096, 4)\nd.wait()\nd.reset()\n"
        outcome = simulated(python(self.START + fault.format(0) + fault.format(2)))
        assert [found["summary"].split("(")[0] for found in outcome.report["findings"]] == [
            "kernel fill",
            "kernel other",
        ]

    def test_a_stuck_thread_beside_a_busy_one(self, simulated):
        busy = "threading.Thread(target=lambda: [(d.memory_left(), time.sleep(0.05)) for _ in range(40)]).start()\n"
        outcome = simulated(python(self.START + busy + "d.launch(fill, pause_ms=2000)\nd.wait()"), "--stall", "0.7")
        outcome.only("rank-stalled", "warning", saying="in cuStreamSynchronize")

    def test_guarding_resumes_when_a_reset_ends_a_capture(self, simulated):
        steps = "d.call('cuStreamBeginCapture_v2', d.new_stream(), 0)\nd.reset()\n"
        steps += "d.launch(d.kernels()[0], d.allocate(4), 8)\nd.wait()"
        simulated(python(self.START + steps), "--guard").only("buffer-overrun")

    def test_another_contexts_kernel_is_a_candidate(self, simulated):
        steps = (
            "memory = d.allocate(4)\nd.make('cuCtxCreate_v2', 0, 0)\nd.launch(d.kernels()[0], memory, 8)\nd.wait()\n"
            "d.start()\nd.launch(innocent)\nd.wait()"
        )
        assert len(simulated(python(self.START + steps), "--guard").evidence("candidate")) == 2


def test_an_ipc_handle_that_no_guarded_process_opens(simulated):
    steps = "import ctypes\nd.call('cuIpcGetMemHandle', ctypes.byref(d.IpcHandle()), d.allocate(4))"
    outcome = simulated(python(TestOneFaultHidesNoOther.START + steps), "--guard")
    assert "the other side of a CUDA IPC handle" in outcome.unchecked
