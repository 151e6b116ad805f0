"""Which Python objects keep GPU memory alive. It imports no framework, and makes no CUDA call."""

from __future__ import annotations

import contextlib
import gc
import math
import sys
import types
from collections import Counter
from typing import Any, NamedTuple

MOST_OBJECTS = 100_000  # under one name
MOST_OBJECTS_IN_ALL = 2_000_000
# All else in the program can be reached from these.
OPAQUE = (types.ModuleType, type, types.FunctionType, types.BuiltinFunctionType, types.CodeType, types.FrameType)


class Holder(NamedTuple):
    name: str
    size: int
    blocks: int
    shared: int  # bytes that it has in common with `sharer`, the one that it shares most with
    sharer: str


def has_attribute(value: Any, name: str) -> bool:
    """Unlike hasattr(value), it runs no code of a lazy object."""
    kind = type(value)
    return hasattr(kind, name) or (kind.__dictoffset__ != 0 and name in object.__getattribute__(value, "__dict__"))


def blocks_of(value: Any) -> dict[int, int]:
    """Sizes by address. A view keeps the whole of its block alive."""
    torch, cupy, jax = (sys.modules.get(name) for name in ("torch", "cupy", "jax"))
    kind = type(value)
    if torch and issubclass(kind, torch.Tensor):
        storage = value.untyped_storage() if value.is_cuda else None
        return {storage.data_ptr(): storage.nbytes()} if storage is not None else {}
    if cupy and issubclass(kind, cupy.ndarray):
        return {value.data.mem.ptr: value.data.mem.size}
    if jax and kind.__name__ == "ArrayImpl":
        shards = [shard.data for shard in value.addressable_shards if shard.device.platform == "gpu"]
        return {shard.unsafe_buffer_pointer(): shard.nbytes for shard in shards}
    if has_attribute(value, "__cuda_array_interface__"):
        interface = value.__cuda_array_interface__
        return {interface["data"][0]: math.prod(interface["shape"]) * int(interface["typestr"][2:])}
    return {}


def kept_by_autograd(value: Any) -> list[Any]:
    """PyTorch keeps these outside Python, where the garbage collector does not see them."""
    torch = sys.modules.get("torch")
    if torch and issubclass(type(value), torch.Tensor):
        return [value.grad if value.is_leaf else value.grad_fn]
    if not torch or not hasattr(type(value), "next_functions"):
        return []
    kept = [node for node, _ in value.next_functions]
    # The raw ones, since reading the others would run a checkpoint's code again.
    for name in (name for name in dir(type(value)) if name.startswith("_raw_saved_")):
        with contextlib.suppress(Exception):
            saved = getattr(value, name)
            kept += [one.data for one in (saved if isinstance(saved, tuple) else [saved])]
    return kept


def reach(root: Any, barred: list[Any], most: int) -> tuple[dict[int, int], int]:
    """The blocks that it keeps alive, and how many objects were looked at."""
    seen = {id(one): one for one in barred}
    blocks: dict[int, int] = {}
    waiting = [root]
    while waiting and len(seen) < most:
        value = waiting.pop()
        if id(value) in seen or issubclass(type(value), OPAQUE):
            continue
        seen[id(value)] = value
        # Sparse, deleted and lazy arrays refuse in ways of their own.
        with contextlib.suppress(Exception):
            for address, size in blocks_of(value).items():
                blocks[address] = max(size, blocks.get(address, 0))
        with contextlib.suppress(Exception):
            waiting += kept_by_autograd(value)
        waiting += [one for one in gc.get_referents(value) if type(one) not in (str, int, float, bytes)]
    return {address: size for address, size in blocks.items() if address and size}, len(seen)


def measure(roots: dict[str, Any], barred: list[Any]) -> tuple[list[Holder], bool]:
    """The largest first, and whether every object was looked at."""
    held, left, is_whole = {}, MOST_OBJECTS_IN_ALL, True
    for name, root in roots.items():
        most = max(min(MOST_OBJECTS, left), 1000)
        held[name], looked_at = reach(root, barred, most)
        left -= looked_at
        is_whole = is_whole and looked_at < most
    owners: dict[int, list[str]] = {}
    for name, blocks in held.items():
        for address in blocks:
            owners.setdefault(address, []).append(name)
    holders = []
    for name, blocks in held.items():
        common: Counter[str] = Counter()
        for address, size in blocks.items():
            common.update({other: size for other in owners[address][:8] if other != name})
        sharer, shared = common.most_common(1)[0] if common else ("", 0)
        holders += [Holder(name, sum(blocks.values()), len(blocks), shared, sharer)] if blocks else []
    return sorted(holders, key=lambda holder: -holder.size), is_whole


def human_bytes(size: int) -> str:
    if size >= 2**30:
        return f"{size / 2**30:.1f} GiB"
    return f"{size / 2**20:.0f} MiB" if size >= 2**20 else f"{size / 2**10:.0f} KiB" if size >= 2**10 else f"{size} B"


def table(shown: list[Holder], count: int) -> list[str]:
    width = max(len(holder.name) for holder in shown)
    lines = []
    for holder in shown:
        remarks = [f"in {holder.blocks} arrays"] if holder.blocks > 1 else []
        if holder.shared:
            part = "all" if holder.shared == holder.size else human_bytes(holder.shared)
            remarks.append(f"{part} of it is also held by {holder.sharer}")
        lines.append(f"  {human_bytes(holder.size):>9}  {holder.name:{width}}  {'; '.join(remarks)}".rstrip())
    return lines + ([f"  and {count - len(shown)} smaller ones"] if count > len(shown) else [])
