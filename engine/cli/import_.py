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
            help="torch.profiler's JSON, gzipped or not, or a folder with one for each rank; Nsight's SQLite "
            "export; or, where nsys is installed, a .nsys-rep or .qdstrm.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The .dgnn file to write.")],
    json: JsonFlag = False,
) -> None:
    """Read a trace of any program from torch.profiler or Nsight Systems, and say what bounds it."""
    from engine.analysis.trace.summary import summarise, totals
    from engine.cli.trace_output import report_saved
    from engine.interop.import_trace import import_trace

    out = expand_user(out)
    profile = import_trace(file, out)
    warn(profile.warnings)
    if json:
        summary = summarise(profile)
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
    report_saved(profile, out, results)
