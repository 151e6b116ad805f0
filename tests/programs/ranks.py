"""Four real NCCL ranks on one GPU, of which one may go wrong: torchrun --nproc-per-node 4 ranks.py KIND [--endless].

The line to blame for each kind ends in a comment that names it. Each rank prints "warm" before the step in which that
happens. A job that does not hang soon ends, unless it is endless.
"""

import itertools
import os
import sys
import tempfile
import threading
import time

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
KIND, ENDLESS = sys.argv[1], "--endless" in sys.argv
FAULTY_STEP = 5


def happens(kind, rank, step):
    return (kind, rank, step) == (KIND, RANK, FAULTY_STEP)


def steps():
    for step in itertools.count() if ENDLESS else range(30):
        if step == FAULTY_STEP:
            os.write(1, b"warm\n")
        yield step


def long_while():
    end = time.monotonic() + 8
    return itertools.takewhile(lambda _: ENDLESS or time.monotonic() < end, itertools.count())


def save_checkpoint():
    state = {f"layer{index}": torch.ones(1 << 20) for index in range(64)}
    with tempfile.TemporaryDirectory() as folder:
        for _ in long_while():
            torch.save(state, f"{folder}/checkpoint.pt")


def compile_model():
    for index in long_while():
        torch.compiler.reset()
        torch.compile(network(depth=20 + index), backend="aot_eager")(torch.ones(8, 64, device="cuda"))


def load_batch(step):
    if happens("stuck", 2, step):
        threading.Event().wait()  # guilty: stuck
    if happens("raises", 2, step):
        raise KeyError("label")  # guilty: raises
    if (KIND, RANK) == ("slow", 1):
        time.sleep(0.2)  # guilty: slow
    if happens("save", 0, step):
        save_checkpoint()
    if happens("compile", 0, step):
        compile_model()


def plain():
    grads = torch.ones(1 << 16, device="cuda")
    for step in steps():
        if happens("uneven", 1, step):
            break
        load_batch(step)
        if happens("kernel", 3, step):
            torch.cuda._sleep(10**11)  # guilty: kernel
        if happens("order", 0, step):
            dist.broadcast(torch.ones(4, device="cuda"), 0)  # guilty: order
        if happens("barrier", 3, step):
            dist.barrier()  # guilty: barrier
        if happens("size", 1, step):
            dist.all_reduce(grads[: 1 << 10], dist.ReduceOp.AVG)  # guilty: size
        else:
            dist.all_reduce(grads, dist.ReduceOp.AVG)
        grads[0].item()


def network(depth=3):
    return torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(depth)]).cuda()


class Samples(torch.utils.data.IterableDataset):
    def __iter__(self):
        for step in itertools.count():
            if happens("ddp-loader", 1, step):
                os.read(os.pipe()[0], 1)  # guilty: ddp-loader
            yield torch.ones(8, 64)


def train(model, pair):
    """Ranks 0 and 1 are a pair, and so are 2 and 3. So a rank can wait for one that itself only waits."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    batches = iter(torch.utils.data.DataLoader(Samples(), batch_size=None, num_workers=1))
    lock = threading.Lock()
    lock.acquire()
    for step in steps():
        batch = next(batches).cuda()
        if happens("ddp-lock", 3, step) or happens("fsdp-lock", 3, step):
            lock.acquire()  # guilty: ddp-lock fsdp-lock
        dist.all_reduce(batch, group=pair)
        loss = model(batch).mean()
        while happens("fsdp-poll", 2, step) and not os.path.exists("never"):
            time.sleep(0.05)  # guilty: fsdp-poll
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()


def main():
    # NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own.
    os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", LOCAL_RANK="0")
    torch.cuda.set_device(0)
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    if KIND.startswith(("ddp", "fsdp")):
        mesh = init_device_mesh("cuda", (SIZE // 2, 2), mesh_dim_names=("replicas", "pair"))
        if KIND.startswith("ddp"):
            model = torch.nn.parallel.DistributedDataParallel(network(), process_group=mesh.get_group("replicas"))
        else:
            model = fully_shard(network(), mesh=mesh)
        train(model, mesh.get_group("pair"))
    else:
        plain()
    dist.destroy_process_group()


main()
