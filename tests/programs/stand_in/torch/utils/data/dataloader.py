"""A loader with one forked worker, under PyTorch's names."""

import multiprocessing
import queue


def _worker_loop(make, results):
    results.put(make())


def next_batch(make):
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=_worker_loop, args=(make, results)).start()
    failures = ()
    while True:
        try:
            return results.get(timeout=0.3)
        except queue.Empty:
            failures = (failures,)  # PyTorch's also sets variables each time it wakes
