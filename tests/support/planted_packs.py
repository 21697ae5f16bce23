"""torch.compile back ends with planted faults that no single case or first compile shows."""

import mmap
import os
import signal
import time
from itertools import count

import torch

_compiles = count(1)
LAST_SOUND = 2  # a worker's first compile is its start, so this lets one pack through


def _ceils_beside_a_neg(graph):
    has_neg = any("neg" in str(node.target) for node in graph.graph.nodes)
    return [node for node in graph.graph.nodes if has_neg and node.target is torch.ceil]


def miscompiles(graph, example_inputs):
    for node in _ceils_beside_a_neg(graph):
        node.target = torch.floor
    graph.recompile()
    return graph.forward


def raises(graph, example_inputs):
    if _ceils_beside_a_neg(graph):
        raise ValueError("a planted refusal")
    return graph.forward


def crashes(graph, example_inputs):
    if _ceils_beside_a_neg(graph):
        os.kill(os.getpid(), signal.SIGSEGV)
    return graph.forward


def hangs(graph, example_inputs):
    if _ceils_beside_a_neg(graph):
        time.sleep(3600)
    return graph.forward


def falls_asleep(graph, example_inputs):
    if next(_compiles) > LAST_SOUND:
        time.sleep(3600)
    return graph.forward


def starts_to_spin(graph, example_inputs):
    if next(_compiles) > LAST_SOUND:
        while True:
            pass
    return graph.forward


def toils(graph, example_inputs):
    """No fault: it takes long, and touches new memory all the while as a compiler does."""
    for _ in range(3000 if next(_compiles) > LAST_SOUND else 0):
        with mmap.mmap(-1, 4096) as page:
            page[0] = 1
        time.sleep(0.1)
    return graph.forward
