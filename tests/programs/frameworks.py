"""Real frameworks for `cuwhy run` on a GPU: `frameworks.py NAME...`. Each prints its result."""

import os
import sys
import tempfile
import time
from pathlib import Path


def make_step(width=512, layers=6, batch=32):
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    tokens = torch.randn(batch, 256, width, device="cuda")

    def step():
        optimiser.zero_grad()
        loss = (model(tokens) - tokens).square().mean()
        loss.backward()
        optimiser.step()
        return loss

    return step


def time_steps(step, count):
    """Once for each line of input. With RECORD_HISTORY=1, under PyTorch's own recorder of allocations."""
    import torch

    if os.environ.get("RECORD_HISTORY"):
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    for _ in range(1 + count // 2):
        step()
    torch.cuda.synchronize()
    print("ready", os.getpid(), flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        for _ in range(count):
            step()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / count, flush=True)


def time_training():
    time_steps(make_step(), int(os.environ.get("STEPS", "10")))


def time_llama():
    import torch
    import transformers

    torch.set_default_device("cuda")
    config = transformers.LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=12, num_attention_heads=16
    )
    model = transformers.LlamaForCausalLM(config).bfloat16()
    optimiser, tokens = torch.optim.AdamW(model.parameters()), torch.randint(config.vocab_size, (8, 512))

    def step():
        model(tokens, labels=tokens).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    time_steps(step, 10)


def time_tiny_operations():
    import torch

    values = torch.ones(16, device="cuda")
    time_steps(lambda: values + 1, int(os.environ.get("OPERATIONS", "200000")))


def resident_memory():
    """In MiB, after each million launches."""
    import torch

    values = torch.ones(16, device="cuda")
    for _ in range(3):
        for _ in range(1_000_000):
            values + 1
        print(int(Path("/proc/self/statm").read_text().split()[1]) >> 8)


def training():
    import torch

    step = make_step(width=128, layers=2, batch=4)
    print([f"{step().item():.4f}" for _ in range(5)])
    convolution = torch.nn.Conv2d(3, 8, 3).cuda()
    convolution(torch.ones(2, 3, 32, 32, device="cuda")).sum().backward()
    print(f"{convolution.weight.grad.sum().item():.0f}")


def compiled():
    import torch

    print(torch.compile(lambda values: (values * 2 + 1).sum())(torch.arange(1000, device="cuda")).item())


def graphs():
    import torch

    values, graph = torch.ones(100, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = values * 3
    values += 1
    graph.replay()
    print(result.sum().item())


def workers():
    import torch

    total = torch.zeros(1, device="cuda")
    for batch in torch.utils.data.DataLoader(torch.arange(64.0), batch_size=8, num_workers=2, pin_memory=True):
        total += batch.cuda(non_blocking=True).sum()
    print(total.item())


def nccl():
    import torch

    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8).cuda())
        model(torch.ones(4, 8, device="cuda")).sum().backward()
        torch.distributed.all_reduce(model.module.weight.grad)
        print(model.module.weight.grad.sum().item())
        torch.distributed.destroy_process_group()


def streams():
    import torch

    main, total = torch.cuda.current_stream(), torch.zeros((), device="cuda")
    for number, side in enumerate([torch.cuda.Stream() for _ in range(4)] * 75):
        values = torch.full((1 << 20,), float(number % 7), device="cuda")
        side.wait_stream(main)
        with torch.cuda.stream(side):
            mean = (values * 2).mean()
        values.record_stream(side)
        del values
        main.wait_stream(side)
        mean.record_stream(main)
        total += mean
    print(total.item())


def math_libraries():
    import torch

    torch.manual_seed(0)
    matrix = torch.randn(67, 67, device="cuda", dtype=torch.float64)
    results = [torch.linalg.svdvals(matrix), matrix.inverse(), torch.fft.rfft2(matrix), matrix.to_sparse() @ matrix]
    print([round(result.abs().sum().item(), 3) for result in results])


def add_one(_rank, tensor):
    tensor.add_(1).sum().item()


def shared_tensor():
    import torch

    tensor = torch.arange(10.0, device="cuda")
    torch.multiprocessing.spawn(add_one, (tensor,))
    print(tensor.sum().item())


def cupy():
    import cupy

    values = cupy.arange(1000.0).reshape(10, 100)
    print((values @ values.T).sum(), cupy.sort(values[::-1].ravel())[3], round(abs(cupy.fft.fft(values)).sum().item()))


def jax():
    import jax

    values = jax.numpy.arange(64.0).reshape(8, 8)
    print(jax.default_backend(), jax.jit(jax.grad(lambda matrix: (matrix @ matrix).sum()))(values).sum())


def triton_overrun():
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def unmasked_store(to):
        tl.store(to + tl.arange(0, 128), 1.1)

    tensor = torch.zeros(100, device="cuda")
    unmasked_store[(1,)](tensor)
    print(round(tensor.sum().item()))


def bad_index():
    import torch

    table = torch.nn.Embedding(4, 4).cuda()
    print((table(torch.tensor([9], device="cuda")) + 1).sum().item())


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
