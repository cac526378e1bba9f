"""`dgnn import`."""

from pathlib import Path
from typing import Annotated

import typer

from engine.cli.options import JsonFlag
from engine.cli.output import print_json, results, warn
from engine.util.files import expand_user


def command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="Nsight's SQLite export; or, where nsys is installed, a .nsys-rep or .qdstrm.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The .dgnn file to write.")],
    json: JsonFlag = False,
) -> None:
    """Read a trace of any program from Nsight Systems, with each kernel under the range that launched it."""
    from engine.analysis.timeline.trace_summary import UNKNOWABLE, summarise, totals
    from engine.interop.import_trace import import_trace

    out = expand_user(out)
    profile = import_trace(file, out)
    summary = summarise(profile)
    warn(profile.warnings)
    if json:
        print_json(
            {
                "path": str(out),
                "spans": len(profile.spans),
                "wall_ms": summary.wall_ms,
                "gpu_busy": summary.gpu_busy,
                "totals": totals(profile).to_dict("records"),
                "warnings": profile.warnings,
            }
        )
        return
    results.print(
        f"Wrote {out}, with {len(profile.spans):,} spans over {summary.wall_ms:,.1f} ms", soft_wrap=True
    )
    for sentence in (*summary.sentences, UNKNOWABLE):
        results.print("".join(letter if letter.isprintable() else " " for letter in sentence))
