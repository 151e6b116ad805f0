"""`cuwhy run` where the cause lies in the machine, in a crash or in a hang: what only the simulator can stage."""

import json
import os
import signal
import sys
import time

import pytest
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
        assert "in cuStreamSynchronize for" in finding["evidence"][0]["text"]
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
