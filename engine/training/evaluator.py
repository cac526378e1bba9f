"""What scores a run after each epoch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from engine.training.datasets import AnyDataset
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.tasks.metrics import Scores
from engine.training.trainer import Trainer


class Evaluator(ABC):
    known: AnyDataset
    """What training may see."""
    warnings: Sequence[str] = ()

    def attach(self, trainer: Trainer) -> None:
        """That of `known`, before it has trained."""
        self._trainer = trainer

    @abstractmethod
    def validate(self) -> Scores:
        """After an epoch, from whose memory it goes on."""

    @abstractmethod
    def test(self) -> tuple[Scores, Scores]:
        """After validation: the scores of all test events, and of those with a new node."""

    @abstractmethod
    def trivial_scores(self) -> dict[str, Scores]:
        """What guesses that need no training score on the test part."""


class SnapshotEvaluator(Evaluator):
    known: SnapshotDataset

    def __init__(self, dataset: SnapshotDataset) -> None:
        self.known = dataset

    def validate(self) -> Scores:
        return self._trainer.scores(self.known.validation)

    def test(self) -> tuple[Scores, Scores]:
        return self._trainer.scores(self.known.test), Scores()

    def trivial_scores(self) -> dict[str, Scores]:
        return self.known.trivial_scores()
