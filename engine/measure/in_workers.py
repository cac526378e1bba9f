"""A comparison in worker processes. A failure ends them all, so they start again without that run."""

import dataclasses
import json
import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engine.config import MeasureConfig, RunConfig
from engine.distributed.launch import launch
from engine.distributed.rank import is_main_rank
from engine.distributed.world import join
from engine.errors import DgnnError
from engine.graphs.events import EventGraph
from engine.graphs.load import require_events
from engine.measure.comparison import Comparison
from engine.measure.rounds import failure_warning
from engine.profile.profile import Profile, load_profile
from engine.training.datasets import Datasets
from engine.util.failures import keep_finished
from engine.util.files import replacing
from engine.util.progress import Progress

_TURN = "turn.json"
_SAVING_SECONDS = 5.0  # a pause before every round would always fall on the baseline


@dataclasses.dataclass
class _Salvage:
    """What the first worker had noted when the workers ended."""

    profile: Profile | None = None
    turn: tuple[int, str, int] | None = None
    """The position and label of the run in hand, and how many runs there were."""

    def __call__(self, result: Path) -> None:
        self.profile = _opened(result) if result.exists() else self.profile
        note = result.with_name(_TURN)
        self.turn = json.loads(note.read_text(encoding="utf-8")) if note.exists() else None


def compare_in_workers(
    workers: int,
    graphs: Sequence[Datasets],
    asked: Sequence[RunConfig],
    method: MeasureConfig,
    report: Progress,
) -> Profile:
    events = [require_events(each.graph) for each in graphs]
    job: dict[str, Any] = {"runs": list(map(dataclasses.asdict, asked)), "method": dataclasses.asdict(method)}
    salvage, warnings, models = _Salvage(), [], [run.model for run in asked]
    left_out: list[int] = []
    failure: BaseException | None = None
    while True:
        salvage = _Salvage(salvage.profile)  # without the last turn: this launch may fail before any
        try:
            job["left_out"] = left_out
            with launch(_as_worker, workers, events, job, report, salvage, models) as path:
                salvage.profile = _opened(path)
            break
        except DgnnError as error:
            failure = failure or error
            if salvage.turn is None:
                break
            position, label, runs = salvage.turn
            left_out.append(position)
            warnings.append(failure_warning(label, error))
            if runs == 1:
                break
        except BaseException as error:
            failure = error
            break
    if failure is None:
        assert salvage.profile is not None
        return salvage.profile
    if salvage.profile:
        salvage.profile.warnings += warnings
        keep_finished(failure, salvage.profile)
    raise failure


def _as_worker(graphs: list[EventGraph], job: dict[str, Any], progress: Progress, out: Path) -> None:
    asked, method = [RunConfig(**config) for config in job["runs"]], MeasureConfig(**job["method"])
    comparison = Comparison(list(map(Datasets, graphs)), asked, method, progress, job["left_out"])
    saved = -math.inf

    def note_turn(position: int) -> None:
        with replacing(out.with_name(_TURN), durable=False) as scratch:
            turn = [position, comparison.planned[position].label, len(comparison.planned)]
            scratch.write_text(json.dumps(turn), encoding="utf-8")

    def save_so_far() -> None:
        nonlocal saved
        if time.monotonic() - saved > _SAVING_SECONDS and (partial := comparison.profile(stopped=True)):
            partial.save(out)
            saved = time.monotonic()

    if is_main_rank():
        comparison.rounds.on_turn, comparison.rounds.on_round = note_turn, save_so_far
    if profile := comparison.measure():
        profile.save(out)


def shared(profile: Profile | None, timeout: float) -> Profile:
    """Under `torchrun`, the call returns on every worker."""
    with tempfile.TemporaryDirectory(prefix="dgnn-") as folder:
        path = Path(folder, "shared.dgnn")
        if profile:
            profile.save(path)
        path.write_bytes(join(timeout).broadcast_bytes(path.read_bytes() if profile else b"", timeout))
        return _opened(path)


def _opened(path: Path) -> Profile:
    profile = load_profile(path)
    assert isinstance(profile, Profile)
    return profile
