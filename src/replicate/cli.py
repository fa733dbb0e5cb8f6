"""The `replicate` command. The functions in `commands/` give its options and do the work."""

import atexit
import gc
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import metadata

from cyclopts import App, CycloptsError, Group, Parameter

from replicate.commands import experiments, photographs, reproducing, upkeep
from replicate.errors import ReplicateError

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Experiments and their records": [experiments.run, experiments.compare, experiments.export, reproducing.reproduce],
    "Your photographs": [photographs.check, photographs.evaluate, photographs.fit, photographs.predict],
    "The book, data sets and the cache": [upkeep.book, upkeep.download, upkeep.cache],
    "Further studies": [experiments.boxes, experiments.pretrain, experiments.invariance],
}


def _app() -> App:
    app = App(
        name="replicate",
        help="Two papers on scale in deep image features.",
        version=lambda: metadata.version("replicate-scale"),
        help_format="plaintext",
        default_parameter=Parameter(negative=(), allow_repeating=True),
        result_action="return_value",
    )
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for place, command in enumerate(commands):
            app.command(command, group=group, sort_key=place)
    return app


@contextmanager
def _output_in_utf8() -> Iterator[None]:
    """The locale's encoding may lack the letters of a label or a path."""
    with ExitStack() as undo:
        if isinstance(sys.stdout, io.TextIOWrapper):
            undo.callback(sys.stdout.reconfigure, encoding=sys.stdout.encoding, errors=sys.stdout.errors)
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        yield


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    atexit.register(gc.freeze)  # or Python's last search for garbage goes through all of torch, for up to a second
    try:
        command, arguments, _ = _app().parse_args(argv, exit_on_error=False, print_error=False)
        with _output_in_utf8():
            command(*arguments.args, **arguments.kwargs)
    except CycloptsError as error:
        print(f"replicate: {error}", file=sys.stderr)
        return 2
    except (ReplicateError, OSError) as error:
        print(f"replicate: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("replicate: interrupted", file=sys.stderr)
        return 130
    return 0
