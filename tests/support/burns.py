"""Machines for `cuwhy test`. Their GPUs are tiny, since the simulator really writes their memory."""

from support.node import SYSTEM_LIBS, Gpu
from support.outcome import BUILD

SABOTEUR = BUILD / "plugins" / "libsaboteur.so"
POWER_CAP, CHOSEN_CLOCKS, HEAT = 0x4, 0x2, 0x40


def small_gpus(node, count=1, **settings):
    return node.healthy(*[Gpu(number, total_mib=24, reserved_mib=0, **settings) for number in range(count)])


def under_load(node, gpu=0, **settings):
    """See tests/sim/active.hpp. A double underscore stands for a dot."""
    node.driver |= {f"gpu{gpu}.active.{key.replace('__', '.')}": value for key, value in settings.items()}


def install_nccl(node):
    node.library(f"{SYSTEM_LIBS}/libnccl.so.2", "all_reduce")


def burn(node, *arguments, seconds=0.01, **env):
    """By default, one round of every stage."""
    return node.cuwhy("test", "--json", "--seconds", str(seconds), *arguments, **env)


def speeds(outcome, gpu=0):
    return {speed["measure"]: speed for speed in outcome.report["test"]["gpus"][gpu]["speeds"]}
