"""`dgnn doctor`"""

import dataclasses

from rich.table import Column, Table
from rich.text import Text

from engine.cli.options import JsonFlag
from engine.cli.output import print_json, results


def command(json: JsonFlag = False) -> None:
    """Say which of GPU, NVRTC, NVML and Nsight work, and how to get the rest."""
    from engine.measure.doctor import doctor

    checks = doctor()
    if json:
        print_json({"checks": [dataclasses.asdict(check) for check in checks]})
        return
    table = Table(
        Column(no_wrap=True), Column(no_wrap=True), Column(overflow="fold"), box=None, show_header=False
    )
    for check in checks:
        table.add_row(
            check.name, Text("works", "green") if check.works else Text("missing", "yellow"), check.detail
        )
    results.print(table)
