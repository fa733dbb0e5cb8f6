"""Lets long work on a thread end early, once whoever waits for it has been interrupted or has failed."""

import threading

_thread = threading.local()


class StoppedError(Exception):
    """Nobody waits for this thread's result any more."""


def stop_on(event: threading.Event) -> None:
    """From now on, `check_stop` in this thread watches `event`."""
    _thread.event = event


def check_stop() -> None:
    """Call between steps that take a second or so."""
    if hasattr(_thread, "event") and _thread.event.is_set():
        raise StoppedError
