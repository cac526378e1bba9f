"""`dgnn export`."""

from pathlib import Path
from typing import Annotated

import typer

from engine.cli.options import JsonFlag
from engine.cli.output import print_json, results


def command(
    profile: Annotated[Path, typer.Argument(metavar="PROFILE", help="A .dgnn file of any kind.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="nvtxt, nsys-rep, perfetto, csv, latex, html, svg or pdf; by default, by FILE's suffix.",
        ),
    ] = None,
    figure: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For svg and pdf: timeline, the default, speedups or stages; of an evaluation, test, the "
            "default, or validation.",
        ),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Write a profile as a report, a figure or a table, or for Nsight Systems, Perfetto or a spreadsheet."""
    from engine.interop.nsight import conversion_command
    from engine.report.export import export, format_name

    format = format_name(out, format)
    out = export(profile, out, format, figure)
    if json:
        print_json({"path": str(out), "format": format})
        return
    results.print(f"Wrote {out}", soft_wrap=True)
    if format == "nvtxt":
        results.print(f"Convert it for Nsight Systems with: {conversion_command(str(out))}", soft_wrap=True)
