"""`dgnn record`."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from engine.cli.output import messages, print_json, warn
from engine.util.files import expand_user

if TYPE_CHECKING:
    from engine.profile.trace_profile import TraceProfile

CONTEXT = {"allow_interspersed_args": False}  # the program may have a --steps or an --out of its own


def command(
    program: Annotated[
        list[str],
        typer.Argument(
            metavar="-- COMMAND...", help="As you would type it, such as: python train.py --lr 0.01"
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The .dgnn file to write.")],
    warmup: Annotated[int, typer.Option(metavar="N", help="Steps of the optimiser to skip first.")] = 5,
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", help="Steps to profile.", show_default="20, or fewer if they are slow"),
    ] = None,
    json: Annotated[
        bool,
        typer.Option("--json", help="Print one JSON object. The program's output goes to standard error."),
    ] = False,
) -> None:
    """Profile any PyTorch program, with no change to its code, and say what bounds it."""
    from engine.measure.record_command import record_command

    out = expand_user(out)

    def report(profile: "TraceProfile") -> None:
        from engine.cli.trace_output import report_saved

        with suppress(OSError):  # the terminal may have gone
            warn(profile.warnings)
            report_saved(profile, out, messages)

    stdout = sys.stderr.fileno() if json else None
    made = record_command(program, out, warmup=warmup, steps=steps, stdout=stdout, on_saved=report)
    if made.problem:
        earlier = f" {out} is as it was." * out.exists()
        messages.print(f"Error: {made.problem}{earlier}", style="red", soft_wrap=True)
    if json:
        profile = made.profile
        print_json(
            {
                "path": profile and str(out),
                "returncode": made.returncode,
                "spans": len(profile.spans) if profile else 0,
                "unprofiled_ms": profile and profile.unprofiled_ms,
                "warnings": profile.warnings if profile else [made.problem],
            }
        )
    _exit_as(made.returncode)


def _exit_as(returncode: int) -> NoReturn:
    """A shell's loop stops at Ctrl-C only if the command died of it."""
    if returncode < 0:
        import resource

        sys.stdout.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the program's
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-returncode, signal.SIG_DFL)
        os.kill(os.getpid(), -returncode)
    raise typer.Exit(returncode if returncode >= 0 else 128 - returncode)
