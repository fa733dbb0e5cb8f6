"""Real processes for a test to kill. They are forked from one server, so torch is imported once for them all."""

import itertools
import multiprocessing
import os
import pathlib
import signal
import sys

SLOW_IMPORTS = ["replicate.api", "replicate.experiments.runner", "torchvision", "sklearn.svm", "distributed"]

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(SLOW_IMPORTS)


def start(function, log, *arguments):
    """A process that calls one of the functions below in today's environment, and writes its errors to `log`."""
    process = _context.Process(target=_call, args=(function, log, dict(os.environ), arguments))
    process.start()
    return process


def _call(function, log, environment, arguments):
    os.environ.update(environment)
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    sys.exit(function(*arguments))


def stopped_command(options, cache, stop, renames):
    """Sends itself the signal `stop` when it is about to rename its nth file, which is when one is half made."""
    from replicate.cli import main
    from replicate.engine.machine_code import machine_code

    machine_code()  # from the shared cache, or it would be compiled again
    os.environ["REPLICATE_CACHE"] = str(cache)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & starts us with it ignored
    count, replace = itertools.count(1), pathlib.Path.replace

    def stopping(*arguments):
        if next(count) == renames:
            os.kill(os.getpid(), stop)
        return replace(*arguments)

    pathlib.Path.replace = stopping
    return main(options)


def dask_worker(scheduler, folder):
    """One thread on loopback, which nothing restarts."""
    from distributed.cli.dask_worker import main

    options = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
    main([scheduler, *options, "--local-directory", str(folder)])
