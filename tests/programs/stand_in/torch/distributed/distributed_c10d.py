"""Collectives over sockets in the working folder, under PyTorch's names."""

import os
import socket
import threading
import time

RANK, SIZE = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)


def init_process_group():
    inbox.bind(f"rank{RANK}.socket")
    while not all(os.path.exists(f"rank{rank}.socket") for rank in range(SIZE)):
        time.sleep(0.01)


def meet(kind):
    if RANK != 0:
        inbox.sendto(kind, "rank0.socket")
        inbox.recv(16)
        return
    if {inbox.recv(16) for _ in range(1, SIZE)} - {kind}:
        threading.Event().wait()
    for rank in range(1, SIZE):
        inbox.sendto(kind, f"rank{rank}.socket")


def all_reduce():
    meet(b"reduce")


def barrier():
    meet(b"barrier")


def destroy_process_group():
    threading.Event().wait()
