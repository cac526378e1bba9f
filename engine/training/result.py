"""What a training run reports. It is also all that says how far the run has come."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from engine.config import RunConfig
from engine.training.tasks.metrics import Scores

if TYPE_CHECKING:
    from engine.training.checkpoint.trained_model import TrainedModel
    from engine.training.trainer import PassResult

_RIVALS = {
    "edgebank": "EdgeBank, which only predicts that a link will recur",
    "features alone": "a classifier that sees each event's features alone",
    "linear": "one linear map of a node's own history",
}


@dataclass(frozen=True)
class Epoch:
    loss: float
    val_ap: float | None
    val_auc: float | None
    val_mse: float | None
    ms_per_step: float
    bytes_moved: int
    val_mrr: float | None = None


@dataclass(kw_only=True)
class TrainResult:
    config: RunConfig
    """Resolved: running it again on this machine gives the same losses, bit for bit."""
    losses: list[float] = field(default_factory=list, repr=False)
    epochs: list[Epoch] = field(default_factory=list, repr=False)
    best_epoch: int | None = None
    """The position in `epochs` of the best validation score, at which the scores below were taken."""
    val_ap: float | None = None
    val_auc: float | None = None
    test_ap: float | None = None
    test_auc: float | None = None
    val_mse: float | None = None
    test_mse: float | None = None
    """Of forecast signals, standardised. A run has either these two or the four before."""
    val_mae: float | None = None
    val_rmse: float | None = None
    test_mae: float | None = None
    test_rmse: float | None = None
    val_mae_ahead: list[float | None] | None = None
    val_rmse_ahead: list[float | None] | None = None
    test_mae_ahead: list[float | None] | None = None
    test_rmse_ahead: list[float | None] | None = None
    """These eight are in the signals' units, overall and for each period ahead."""
    val_mrr: float | None = None
    val_hits_at_10: float | None = None
    test_mrr: float | None = None
    test_hits_at_10: float | None = None
    """These four, where events were ranked among many negatives."""
    new_node_ap: float | None = None
    new_node_mrr: float | None = None
    """Of the test events with an end that training never saw, if there are any."""
    trivial: dict[str, Scores] = field(default_factory=dict)
    """The test scores of guesses that need no training."""
    ms_per_step: float = 0.0
    """Over all training steps, with planning, and without `setup_seconds`."""
    setup_seconds: float = 0.0
    rows_moved: int = 0
    bytes_moved: int = 0
    gradient_bytes: int = 0
    row_bytes_sent: int = 0
    padding_bytes: int = 0
    """These three crossed between workers, so they are 0 where there is one."""
    imbalance: float | None = None
    """What the busiest worker served as an owner, over the mean, since the last epoch or checkpoint."""
    hit_rate: float | None = None
    """Likewise, with disk placement, the share of the features that did not have to be read."""
    exact: bool = True
    """Whether the run promises to train the model that `serial` does."""
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # The weights of `best_epoch`, or else the last. No field, so that `asdict` gives plain data.
        self.model: TrainedModel
        # In steps. It differs from the count of losses once a run of format 1 has had its split moved.
        self.position = len(self.losses)

    @property
    def best(self) -> Scores:
        return self._scores("val")

    @property
    def test(self) -> Scores:
        return self._scores("test")

    def _scores(self, part: str) -> Scores:
        return Scores(**{name: getattr(self, f"{part}_{name}") for name in asdict(Scores())})

    def is_out_of_patience(self) -> bool:
        patience = self.config.patience
        return patience is not None and len(self.epochs) - 1 - (self.best_epoch or 0) >= patience

    def compare_with_baselines(self) -> list[str]:
        """A sentence for each that the model loses to."""
        sentences = []
        for guess, title in _RIVALS.items():
            theirs = self.trivial.get(guess, Scores())
            name = next((name for name in ("mrr", "ap", "rmse") if getattr(theirs, name) is not None), "")
            own = getattr(self.test, name, None)
            if own is not None and (
                theirs.rmse < own if theirs.rmse is not None else theirs.beats(self.test)
            ):
                may_add = guess == "edgebank" and not self.config.pair_history
                sentences.append(
                    f"The model loses to {title}: its test {name.upper()} is {getattr(self.test, name):.3f}, "
                    f"against {getattr(theirs, name):.3f}. "
                    + ("Try --pair-history, or more --epochs." if may_add else "Train for longer.")
                )
        return sentences

    def add_pass(self, passed: "PassResult") -> None:
        milliseconds = self.ms_per_step * len(self.losses) + 1e3 * passed.seconds
        self.losses += passed.values.tolist()
        self.position += len(passed.batches)
        self.ms_per_step = milliseconds / len(self.losses)
        for name in ("rows_moved", "bytes_moved", "gradient_bytes", "row_bytes_sent", "padding_bytes"):
            setattr(self, name, getattr(self, name) + getattr(passed.traffic, name))
        self.imbalance = passed.traffic.imbalance
        self.hit_rate = passed.traffic.hit_rate if self.config.placement == "disk" else None

    def add_epoch(self, validation: Scores, test: Scores | None, steps: int) -> None:
        """Close the epoch that the last steps have filled. Only the best so far has test scores."""
        if test is not None:
            self.set_best(len(self.epochs), validation, test)
        count = len(self.epochs) + 1
        loss = float(np.array(self.losses[-steps:], np.float32).mean())
        ms_per_step = self.ms_per_step * count - sum(epoch.ms_per_step for epoch in self.epochs)
        moved = self.bytes_moved - sum(epoch.bytes_moved for epoch in self.epochs)
        self.epochs.append(
            Epoch(loss, validation.ap, validation.auc, validation.mse, ms_per_step, moved, validation.mrr)
        )

    def set_best(self, epoch: int | None, validation: Scores, test: Scores) -> None:
        self.best_epoch = epoch
        for part, scores in (("val", validation), ("test", test)):
            vars(self).update({f"{part}_{name}": value for name, value in asdict(scores).items()})

    def progress(self) -> dict[str, Any]:
        """What a resumed run takes over, besides the losses."""
        afresh = ("config", "losses", "trivial", "setup_seconds", "warnings", "model")
        kept = {name: value for name, value in vars(self).items() if name not in afresh}
        return kept | {"epochs": list(map(asdict, self.epochs))}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The inverse of `asdict`, after a trip through JSON."""
        trivial = {name: Scores(**scores) for name, scores in data["trivial"].items()}
        epochs = [Epoch(**epoch) for epoch in data["epochs"]]
        data = data | {"config": RunConfig(**data["config"]), "epochs": epochs, "trivial": trivial}
        position = data.pop("position", len(data["losses"]))
        result = cls(**data)
        result.position = position
        return result
