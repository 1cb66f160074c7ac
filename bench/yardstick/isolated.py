"""Runs one measurement in a process of its own, so that its peak memory is its own."""

import multiprocessing
import resource
import threading
import time
from collections.abc import Callable

import maskwright
import numpy as np

import llama3

MEMORY_CAP = 1 << 30
STACK_BYTES = 1 << 20


def vocabulary() -> maskwright.Vocabulary:
    """Llama 3's, with the tables for JSON built."""
    tokens = maskwright.Vocabulary.from_bytes(
        llama3.token_bytes(),
        eos_token_ids=[llama3.EOS],
        special_token_ids=range(llama3.FIRST_SPECIAL, llama3.SIZE),
    )
    maskwright.Matcher(tokens, maskwright.Grammar.json_schema("{}")).fill_bitmask(new_mask())
    return tokens


def new_mask() -> np.ndarray:
    return np.zeros((1, (llama3.SIZE + 31) // 32), dtype=np.int32)


def resident_mb() -> float:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize() / 1e6


def measure(task: Callable[[], str]) -> tuple[str, float, float]:
    """The task's answer, its processor seconds and its growth in MB, under the caps above."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def peak_mb() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6

    def run() -> None:
        before, start = peak_mb(), time.process_time()
        answer = task()
        theirs.send((answer, time.process_time() - start, peak_mb() - before))

    def serve() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        threading.stack_size(STACK_BYTES)
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()

    process = context.Process(target=serve)
    process.start()
    process.join()
    if not ours.poll():
        raise RuntimeError(f"the measurement failed, with exit code {process.exitcode}")
    answer, seconds, megabytes = ours.recv()
    return answer, seconds, megabytes
