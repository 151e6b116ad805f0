import torch

from . import _C

__all__ = ["_C", "torch"]
