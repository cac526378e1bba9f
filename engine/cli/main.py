"""The `dgnn` command, and the one place where errors become exit codes."""

import sys
from contextlib import nullcontext, suppress
from importlib import import_module

import typer

from engine.cli.output import messages
from engine.cli.signals import Stopped, stopping_on_signals
from engine.distributed.rank import is_main_rank
from engine.errors import InputError, SetupError
from engine.util.failures import explain_failure
from engine.util.startup import collect_seldom

# Each is a module of this package with a function `command`, which imports heavy things when it runs.
COMMANDS = (
    *("app", "inspect", "download", "generate", "train", "evaluate", "score", "update", "recommend", "embed"),
    *(
        "forecast",
        "compare",
        "explain",
        "predict",
        "scale",
        "kernels",
        "export",
        "capture",
        "record",
        "import_",
        "doctor",
    ),
)


def build() -> typer.Typer:
    cli = typer.Typer(
        help="Train dynamic graph neural networks, and see why one strategy beats another.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        module = import_module(f"engine.cli.{name}")
        cli.command(name.rstrip("_"), context_settings=getattr(module, "CONTEXT", None))(module.command)
    return cli


def main() -> None:
    collect_seldom()
    try:
        # The other workers end at once, which frees the first from any collective.
        with stopping_on_signals() if is_main_rank() else nullcontext():
            build()(prog_name="dgnn")
    except Stopped as stop:
        with suppress(OSError):  # the terminal may have gone
            messages.print(str(stop))
        sys.exit(128 + stop.number)
    except Exception as error:
        if (message := explain_failure(error)) is None:
            raise
        messages.print(f"Error: {message}", style="red", soft_wrap=True)
        sys.exit(2 if isinstance(error, InputError | SetupError) else 1)
