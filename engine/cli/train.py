"""`dgnn train`"""

import dataclasses
from typing import Any

from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import print_json, results, warn
from engine.cli.starting import starting
from engine.config import CheckpointOptions, RunConfig
from engine.distributed.rank import is_main_rank
from engine.graphs.options import ReadOptions
from engine.strategies.named import strategy_label, strategy_of
from engine.util.words import pluralise

_BASELINES = {
    "edgebank": "With no model, EdgeBank, which repeats past links",
    "features alone": "From each event's features alone",
    "linear": "By one linear map of a node's own history",
}


@with_options("reading", ReadOptions, "Reading")
@with_options("keeping", CheckpointOptions, "Checkpoints")
@with_options("options", RunConfig, "Run", defaults={"depth": "1; 0 for lookahead with memory on the device"})
def command(
    graph: GraphArgument,
    options: dict[str, Any],
    keeping: dict[str, Any],
    reading: dict[str, Any],
    json: JsonFlag = False,
) -> None:
    """Train a model on a graph, and evaluate it."""
    goes_on = CheckpointOptions.of(keeping).resume or keeping.get("start_from")
    for config in (configs := [] if goes_on else [RunConfig.of(options)]):
        strategy_of(config)  # a mistake is reported before the wait for torch
    with starting(configs) as progress:
        from engine.training.tasks.metrics import Scores
        from engine.training.train import train

        result = train(graph, progress=progress, **options, **keeping, **reading)
    if not is_main_rank():
        return
    warn(result.warnings)
    if json:
        print_json(dataclasses.asdict(result))
        return

    for number, epoch in enumerate(result.epochs, start=1):
        validation = Scores(ap=epoch.val_ap, auc=epoch.val_auc, mse=epoch.val_mse, mrr=epoch.val_mrr)
        results.print(f"Epoch {number}: loss {epoch.loss:.4f}; validation {validation}")
    if result.best_epoch is None:
        results.print(f"Loss {result.losses[0]:.4f} at first, {result.losses[-1]:.4f} at last")
    else:
        results.print(f"Test {result.test} (epoch {result.best_epoch + 1})")
    if len(ahead := result.test_rmse_ahead or []) > 1:
        for title, figures in (("MAE", result.test_mae_ahead or []), ("RMSE", ahead)):
            results.print(
                f"{title} by period ahead: "
                + ", ".join("none" if each is None else f"{each:.4g}" for each in figures)
            )
    if result.new_node_ap is not None:
        results.print(f"On events with a new node: {Scores(ap=result.new_node_ap, mrr=result.new_node_mrr)}")
    for guess, scores in result.trivial.items():
        results.print(f"{_BASELINES.get(guess, f'With no model, guessing by {guess}')}: {scores}")
    steps = pluralise(len(result.losses), "step")
    results.print(
        f"{steps} of {strategy_label(result.config)} on {result.config.device}: "
        f"{result.ms_per_step:.3g} ms a step, after {result.setup_seconds:.1f} s of setup"
    )
    megabytes = f"{result.bytes_moved / 1e6:,.1f} MB"
    if result.config.on_snapshots:
        results.print(f"Moved {megabytes} of edges and signals")
    elif not result.config.spec.state:
        results.print(f"Moved {megabytes} of features")
    else:
        results.print(f"Moved {result.rows_moved:,} rows; {megabytes} with features")
    if result.hit_rate is not None:
        results.print(f"The cache held {result.hit_rate:.0%} of the features, and the rest came from disk")
    if result.imbalance is not None:
        padding = f", {result.padding_bytes / 1e6:,.1f} MB of padding" * bool(result.padding_bytes)
        results.print(
            f"{result.config.workers} workers sent {result.row_bytes_sent / 1e6:,.1f} MB of rows{padding} "
            f"and {result.gradient_bytes / 1e6:,.1f} MB of gradients; the busiest served "
            f"{result.imbalance:.3f} times the mean"
        )
