"""Replays texts through an engine, in a process of its own so a hang or crash costs one job."""

import gc
import multiprocessing
import os
import resource
from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from time import perf_counter_ns as now

import llama3
from engines import ENGINES, Engine, Steps, allows


@dataclass
class Job:
    name: str
    kind: str
    source: str
    texts: list[tuple[str, bool]]  # (output, whether the grammar must accept it)
    options: Mapping[str, object] = field(default_factory=dict)
    slack: int | None = None  # a valid text gets a budget of its own length plus this


@dataclass
class Result:
    status: str = "pass"  # or: refused, rejects valid, accepts invalid, mask disagrees, died
    detail: str = ""
    first_mask_ns: int = 0  # compile, make a matcher, fill one mask
    steps_ns: list["array[int]"] = field(
        default_factory=list
    )  # for each text: fill + accept, a token
    outcomes: list[str] = field(default_factory=list)  # of random walks
    set_up_ns: int = 0  # of the process that ran this job: import, vocabulary, one trivial grammar
    peak_mb: int = 0  # how far that process has grown


Task = Callable[[Engine, Job], Result]


def replay_tokens(steps: Steps, tokens: list[int], times: "array[int]") -> bool:
    fill, accept = steps
    for token in tokens:
        start = now()
        fill()
        filled = now()
        if not allows(token):
            times.append(filled - start)
            return False
        resumed = now()
        accepted = accept(token)
        times.append(now() - resumed + filled - start)
        if not accepted:
            raise AssertionError(f"the mask allowed token {token}, which was then refused")
    return True


def replay(engine: Engine, job: Job) -> Result:
    result = Result()
    try:
        start = now()
        fresh = engine.start(job.kind, job.source, **job.options)
        fresh()[0]()
        result.first_mask_ns = now() - start
    except Exception as error:
        return Result("refused", str(error)[:160])
    for index, (text, valid) in enumerate(job.texts):
        result.steps_ns.append(array("q"))
        tokens = [*llama3.encode(text), llama3.EOS]
        try:
            steps = fresh(len(tokens) + job.slack if valid and job.slack is not None else None)
        except Exception as error:
            return Result("refused", str(error)[:160])
        try:
            accepted = replay_tokens(steps, tokens, result.steps_ns[-1])
        except Exception as error:
            return Result("mask disagrees", f"text {index}: {error}"[:160])
        if accepted != valid and result.status != "accepts invalid":
            result.status = "accepts invalid" if accepted else "rejects valid"
            result.detail = f"text {index}: {text[:100]!r}"
    return result


def peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


class Worker:
    """Runs `task(engine, job)` on one core. Engine caches last until a job kills the process."""

    def __init__(self, name: str, seconds: float, task: Task) -> None:
        self.name, self.seconds, self.task = name, seconds, task
        llama3.token_bytes()
        self.spawn()

    def spawn(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=self.serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()
        self.pipe.recv()

    def serve(self, pipe: Connection) -> None:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
        gc.disable()
        before, start = peak_mb(), now()
        engine = ENGINES[self.name]()
        engine.start("json_schema", '{"type": "null"}')()[0]()
        set_up_ns = now() - start
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        pipe.send("ready")
        while True:
            result = self.task(engine, pipe.recv())
            result.set_up_ns, result.peak_mb = set_up_ns, peak_mb() - before
            pipe.send(result)

    def run(self, job: Job) -> Result:
        self.pipe.send(job)
        try:
            if self.pipe.poll(self.seconds):
                result: Result = self.pipe.recv()
                return result
            reason = f"no answer in {self.seconds} s"
        except EOFError:
            reason = "crashed"
        self.process.kill()
        self.process.join()
        self.spawn()
        return Result("died", reason)
