"""`dgnn train`"""

import dataclasses
from typing import Any

from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import print_json, progress_bar, results, warn
from engine.config import RunConfig
from engine.graphs.options import ReadOptions


@with_options("reading", ReadOptions, "Reading")
@with_options("options", RunConfig, "Run", defaults={"depth": "1; 0 for lookahead with device placement"})
def command(
    graph: GraphArgument, options: dict[str, Any], reading: dict[str, Any], json: JsonFlag = False
) -> None:
    """Train a model on a graph, and evaluate it."""
    RunConfig.of(options)  # a mistake is reported before the wait for torch
    with progress_bar() as progress:
        from engine.training.train import train

        result = train(graph, progress=progress, **options, **reading)
    warn(result.warnings)
    if json:
        print_json(dataclasses.asdict(result))
        return

    for number, epoch in enumerate(result.epochs, start=1):
        results.print(f"Epoch {number}: loss {epoch.loss:.4f}, validation AP {epoch.val_ap:.4f}")
    if result.best_epoch is None:
        results.print(f"Loss {result.losses[0]:.4f} at first, {result.losses[-1]:.4f} at last")
    else:
        results.print(
            f"Test AP {result.test_ap:.4f}, AUC {result.test_auc:.4f} (epoch {result.best_epoch + 1})"
        )
    results.print(
        f"{len(result.losses):,} steps of {result.config.strategy} on {result.config.device}: "
        f"{result.ms_per_step:.3g} ms a step, after {result.setup_seconds:.1f} s of setup"
    )
    results.print(f"Moved {result.rows_moved:,} rows; {result.bytes_moved / 1e6:,.1f} MB with features")
