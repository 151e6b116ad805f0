"""`pytest --cuwhy` on a real GPU."""

import importlib.util

import pytest
from support.plugin import GuiltyTests, run_suite
from support.tracing import Tracer

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")


@pytest.fixture
def traced(tmp_path):
    return Tracer(tmp_path, {})


class TestDriverApi(GuiltyTests):
    pass


@needs_torch
def test_a_label_out_of_range_in_pytorch(traced):
    source = """
        def loss(label):
            logits, labels = torch.ones(1, 3, device="cuda"), torch.full([1], label, device="cuda")
            return torch.nn.functional.cross_entropy(logits, labels)
        def test_before(): assert loss(1).item() > 0
        def test_too_large():
            with pytest.raises(torch.OutOfMemoryError): torch.empty(2**38, dtype=torch.uint8, device="cuda")
        def test_bad_label(): assert loss(7).shape == ()
        def test_on_the_cpu(): assert torch.ones(1).item() == 1
        def test_later(): loss(1).item()
        def test_multiplies(): torch.ones(8, 8).cuda() @ torch.ones(8, 8).cuda()
        """
    outcome = run_suite(traced, source, "--cuwhy", prelude="import pytest, torch\n")
    print(outcome)
    assert list(outcome.tests.values()) == ["passed", "passed", "failure", "passed", "skipped", "skipped"], outcome
    assert outcome.texts["bad_label"].startswith("device-assert: kernel nll_loss")
    assert "check the labels" in outcome.texts["bad_label"]


@needs_torch
def test_a_reset_under_pytorch(traced):
    source = """
        def test_before(): assert torch.ones(4, device="cuda").sum().item() == 4
        def test_resets(): ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0)
        def test_after(): assert torch.ones(4, device="cuda").sum().item() == 4
        """
    outcome = run_suite(traced, source, "--cuwhy", prelude="import ctypes, torch\n")
    print(outcome)
    assert (outcome.tests["before"], outcome.tests["resets"]) == ("passed", "failure"), outcome
    assert "victim of test_it.py::test_resets" in outcome.texts["after"]


@needs_torch
def test_an_overrun_of_a_tensor(traced):
    source = """
        @pytest.mark.parametrize("size", [16, 20, 16])
        def test_fills(size):
            tensor = torch.zeros(4, device="cuda")
            cuda.launch(cuda.kernels()[0], tensor.data_ptr(), size)
        """
    outcome = run_suite(traced, source, "--cuwhy=guard", prelude="import pytest, torch, driver as cuda\n")
    print(outcome)
    assert list(outcome.tests.values()) == ["passed", "failure", "passed"], outcome
    assert outcome.texts["fills[20]"].startswith("buffer-overrun: ")
