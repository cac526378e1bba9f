"""An evaluation: runs that were trained to their end, with their scores and times."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

from engine.config import RunConfig
from engine.profile.checks import Amount, Count, require
from engine.profile.database import RunTable
from engine.profile.run import GraphInfo
from engine.profile.stored import StoredProfile

METRICS = {
    "mrr": "MRR",
    "hits_at_10": "hits@10",
    "ap": "AP",
    "auc": "AUC",
    "mse": "MSE",
    "mae": "MAE",
    "rmse": "RMSE",
}
ERRORS = ("mse", "mae", "rmse")
SCORES = (*(f"{part}_{name}" for part in ("test", "val") for name in METRICS), "new_node_mrr", "new_node_ap")
"""As a training's result names them."""


@dataclass(frozen=True)
class Asked:
    """What an evaluation is to do, which resuming may not change."""

    inputs: str
    """A hash of the graph with its features, and of any files of negatives."""
    configs: list[RunConfig]
    """One for each run, with files by their bare names."""


@dataclass(kw_only=True, eq=False)
class TrainedRun:
    position: Count
    """Among the configurations that were asked for."""
    label: str
    """Its row's, which the runs of other seeds share."""
    config: RunConfig
    """Resolved."""
    exact: bool
    seconds: list[Amount] = field(repr=False)
    """Each epoch's training time, with planning, and without setup or evaluation."""
    validation: list[Amount] = field(repr=False)
    """Each epoch's score, in the metric that chose the best."""
    best_epoch: Count
    scores: dict[str, Amount]
    """Those of `SCORES` that it has, at the best epoch."""
    trivial: dict[str, dict[str, Amount]]
    """The same, for each guess that needs no training."""
    warnings: list[str] = field(repr=False)

    @property
    def metric(self) -> str:
        return next((name for name in ("mrr", "ap", "rmse") if f"test_{name}" in self.scores), "mse")

    @property
    def folder_name(self) -> str:
        """Of its weights, under `--save-models`."""
        return re.sub(
            r"\W+", "-", f"{self.position + 1} {self.label[:100]} seed {self.config.seed}", flags=re.ASCII
        )

    @property
    def seconds_to_best(self) -> float:
        return sum(self.seconds[: self.best_epoch + 1])


_RUNS = RunTable(TrainedRun, {}, ("config", "seconds", "validation", "scores", "trivial", "warnings"))


@dataclass(kw_only=True, eq=False)
class EvaluationProfile(StoredProfile):
    kind = "evaluation"
    tables: ClassVar = {"runs": _RUNS}

    graph: GraphInfo
    asked: Asked
    runs: list[TrainedRun]
    """Those that have finished."""

    @property
    def metric(self) -> str:
        """The one by whose test score the rows are judged."""
        return self.runs[0].metric

    @property
    def validation_metric(self) -> str:
        """The one that chose each run's best epoch. It differs where a user's negatives cover only test."""
        if self.metric in ERRORS:
            return "mse"
        return "ap" if self.metric == "mrr" and "val_mrr" not in self.runs[0].scores else self.metric

    @property
    def missing(self) -> int:
        """The runs that failed, or whose turn never came."""
        return len(self.asked.configs) - len(self.runs)

    @property
    def on_gpu(self) -> bool:
        return any(run.config.device != "cpu" for run in self.runs)

    def check(self) -> None:
        positions = [run.position for run in self.runs]
        if len(set(positions)) < len(positions) or max(positions) >= len(self.asked.configs):
            raise ValueError("its runs are not those that were asked for")
        for number, run in enumerate(self.runs):
            every = (run.scores, *run.trivial.values())
            shares = [value for each in every for name, value in each.items() if not name.endswith(ERRORS)]
            shares += run.validation * (self.metric not in ERRORS)
            sound = {
                "has not one time and one score for each epoch": len(run.seconds) == len(run.validation),
                "has a best epoch that it did not train": run.best_epoch < len(run.seconds),
                "has a score of an unknown name": all(set(each) <= set(SCORES) for each in every),
                "has a score above 1": all(share <= 1 + 1e-6 for share in shares),
                f"has no test {METRICS[self.metric]}": all(f"test_{self.metric}" in each for each in every),
            }
            require(f"run {number}", sound)
