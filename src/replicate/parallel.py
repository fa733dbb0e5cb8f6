"""Work over samples on threads, with progress. The kernel, torch and NumPy all release the GIL."""

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice

from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from replicate.interrupts import stop_on

QUEUED_PER_WORKER = 16  # enough that one large crop does not leave the other workers idle

# Thread counts belong to the process, so the first pool to start lowers them and the last puts them back.
_lock = threading.Lock()
_pools = 0
_undo_limits = ExitStack()


def threads() -> int:
    """How many cores to use: torch's count, which `OMP_NUM_THREADS` sets."""
    import torch  # slow to import, and a page of recorded results needs none

    return torch.get_num_threads()


@functools.lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """The libraries that have threads. They are slow to find, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def _one_core_a_thread() -> Iterator[None]:
    import torch

    global _pools
    with _lock:
        if not _pools:
            _undo_limits.callback(torch.set_num_threads, torch.get_num_threads())
            _undo_limits.enter_context(_libraries(len(sys.modules)).limit(limits=1))
            torch.set_num_threads(1)
        _pools += 1
    try:
        yield
    finally:
        with _lock:
            _pools -= 1
            if not _pools:
                _undo_limits.close()


def progress(label: str, total: int) -> tqdm:
    """A bar with the time left, which appears only if the work lasts. In a log file it moves every half minute."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        delay=2,
        smoothing=0.05,
        mininterval=0.5 if watched else 30,
        maxinterval=60,
        disable=bool(os.environ.get("REPLICATE_QUIET")),
    )


def each[T, R](function: Callable[[T], R], items: Sequence[T], label: str, workers: int) -> list[R]:
    """`function` of each item, in order. Several workers get one core each; a single one gets all."""
    import torch

    if not items:
        return []
    stop = threading.Event()
    cores = 1 if workers > 1 else threads()

    def start_worker() -> None:
        torch.set_num_threads(cores)
        stop_on(stop)

    with ExitStack() as stack:
        if workers > 1:
            stack.enter_context(_one_core_a_thread())
        pool = ThreadPoolExecutor(workers, initializer=start_worker)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stop.set)
        bar = stack.enter_context(progress(label, len(items)))
        waiting = iter(items)
        running: deque[Future[R]] = deque()
        results = []
        for _ in items:
            room = QUEUED_PER_WORKER * workers - len(running)
            running.extend(pool.submit(function, item) for item in islice(waiting, room))
            results.append(running.popleft().result())
            bar.update()
        return results
