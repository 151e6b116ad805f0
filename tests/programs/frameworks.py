"""Real frameworks for `cuwhy run` on a GPU: `frameworks.py NAME...`. Each prints its result."""

import functools
import itertools
import os
import sys
import tempfile
import time
from pathlib import Path


def make_step(width=512, layers=6, batch=32, wrap=lambda model: model):
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = wrap(torch.nn.TransformerEncoder(layer, layers).cuda())
    optimiser = torch.optim.AdamW(model.parameters())
    tokens = torch.randn(batch, 256, width, device="cuda")

    def step():
        optimiser.zero_grad()
        loss = (model(tokens) - tokens).square().mean()
        loss.backward()
        optimiser.step()
        return loss

    return step


def time_steps(step, count, warm_up=None):
    """Once for each line of input. With RECORD_HISTORY=1, under PyTorch's own recorder of allocations."""
    import torch

    if os.environ.get("RECORD_HISTORY"):
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    for _ in range(warm_up or 1 + count // 2):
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


def time_ddp():
    """One rank: several on one GPU would only time their waits for each other. NCCL is called all the same."""
    import torch

    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        time_steps(make_step(wrap=lambda model: torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=2)), 10)
        torch.distributed.destroy_process_group()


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

    time_steps(step, 4, warm_up=6)


def time_tiny_operations():
    import torch

    values = torch.ones(16, device="cuda")
    time_steps(lambda: values + 1, int(os.environ.get("OPERATIONS", "50000")))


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


def seeded():
    import torch

    torch.manual_seed(0)
    return torch


def show(*tensors):
    print([f"{tensor.abs().double().sum().item():.3g}" for tensor in tensors])


def small_llama():
    import transformers

    seeded()
    config = transformers.LlamaConfig(
        vocab_size=1001, hidden_size=136, intermediate_size=333, num_hidden_layers=2, num_attention_heads=4
    )
    return transformers.LlamaForCausalLM(config).cuda()


def generation():
    torch = seeded()
    print(
        small_llama().generate(torch.randint(1001, (3, 7), device="cuda"), max_new_tokens=9, do_sample=False).tolist()
    )


def mixed_precision():
    torch, model = seeded(), small_llama()
    model.gradient_checkpointing_enable()
    optimiser, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.amp.GradScaler()
    for length in [5, 17, 33]:
        tokens = torch.randint(1001, (3, length), device="cuda")
        with torch.autocast("cuda"):
            loss = model(tokens, labels=tokens).loss
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
    show(loss)


def convolutions():
    torch = seeded()
    for dtype, dimensions, groups in itertools.product([torch.float32, torch.float16], [1, 2, 3], [1, 3]):
        layers = [getattr(torch.nn, f"{name}{dimensions}d") for name in ["Conv", "BatchNorm", "ConvTranspose"]]
        model = torch.nn.Sequential(layers[0](3, 9, 3, groups=groups), layers[1](9), layers[2](9, 5, 2, stride=2))
        values = torch.randn(3, 3, *[13] * dimensions, device="cuda", dtype=dtype, requires_grad=True)
        result = model.to("cuda", dtype)(values)
        result.square().sum().backward()
        show(result)


def recurrent():
    torch = seeded()
    for layer in [torch.nn.LSTM, torch.nn.GRU]:
        result = layer(7, 13, 2, bidirectional=True).cuda()(torch.randn(11, 3, 7, device="cuda"))[0]
        result.sum().backward()
        show(result)


def attention():
    torch = seeded()
    kinds = torch.nn.attention.SDPBackend
    for kind in [kinds.FLASH_ATTENTION, kinds.EFFICIENT_ATTENTION, kinds.CUDNN_ATTENTION]:
        values = torch.randn(3, 3, 77, 40, device="cuda", dtype=torch.float16, requires_grad=True)
        with torch.nn.attention.sdpa_kernel(kind):
            result = torch.nn.functional.scaled_dot_product_attention(values, values, values, is_causal=True)
        result.sum().backward()
        show(result)


def products():
    torch = seeded()
    for dtype in [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64]:
        sizes = itertools.product([1, 4, 7, 130], repeat=3)
        make = functools.partial(torch.randn, device="cuda", dtype=dtype)
        show(sum((make(m, k) @ make(k, n) + make(3, m, k) @ make(3, k, n)).abs().sum() for m, n, k in sizes))


def solvers():
    torch = seeded()
    for shape in [(5, 5), (3, 33, 33), (130, 130)]:
        matrix, linalg = torch.randn(shape, device="cuda"), torch.linalg
        positive = matrix @ matrix.mT + torch.eye(shape[-1], device="cuda")
        show(linalg.qr(matrix)[1], linalg.eigvalsh(positive), linalg.cholesky(positive), linalg.solve(positive, matrix))
        show(linalg.lu(matrix)[2], linalg.svdvals(matrix), linalg.lstsq(positive, matrix)[0])


def indexing():
    torch = seeded()
    values = torch.randint(50, (1001,), device="cuda")
    table = torch.nn.Embedding(50, 7).cuda()
    table(values).sum().backward()
    show(values.sort()[0], values.unique(), values.cumsum(0), values.topk(7)[0], values.nonzero(), table.weight.grad)


def compiled_graphs():
    torch = seeded()
    model = torch.nn.Sequential(torch.nn.Linear(33, 65), torch.nn.GELU(), torch.nn.LayerNorm(65)).cuda()
    fast = torch.compile(model, mode="reduce-overhead")
    for _ in range(4):
        model.zero_grad()
        loss = fast(torch.randn(7, 33, device="cuda")).square().sum()
        loss.backward()
    show(loss, model[0].weight.grad)


def statistics():
    torch = seeded()
    torch.ones(1 << 30, dtype=torch.uint8, device="cuda")
    try:
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        print(torch.cuda.max_memory_allocated() >> 20, torch.cuda.memory_allocated() >> 20)


def fill_the_card():
    torch = seeded()
    size = (torch.cuda.mem_get_info()[0] - (1 << 30)) // 100
    small = [torch.full((3,), float(number), device="cuda") for number in range(8000)]
    large = [torch.ones(size, dtype=torch.uint8, device="cuda") for _ in range(100)]
    print(torch.stack(small).double().sum().item(), sum(tensor[-1].item() for tensor in large))


def cupy_libraries():
    import cupy
    import cupyx.scipy.sparse

    matrix = cupy.random.RandomState(0).rand(37, 37)
    sparse = cupyx.scipy.sparse.csr_matrix(matrix * (matrix > 0.7))
    results = [cupy.linalg.inv(matrix), sparse @ matrix, cupy.fft.rfft2(matrix), cupy.cumsum(matrix[matrix > 0.5])]
    print([f"{abs(result).sum().item():.3g}" for result in results])


def jax_training():
    import jax

    def loss(kernel, images):
        return jax.numpy.tanh(jax.lax.conv(images, kernel, (1, 1), "SAME")).var()

    kernel, images = (jax.random.normal(jax.random.key(0), shape) for shape in [(5, 3, 3, 3), (3, 3, 13, 13)])
    for _ in range(40):
        kernel -= jax.jit(jax.grad(loss))(kernel, images)
    print(f"{loss(kernel, images):.2f}")


def bad_index():
    import torch

    table = torch.nn.Embedding(4, 4).cuda()
    print((table(torch.tensor([9], device="cuda")) + 1).sum().item())


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
