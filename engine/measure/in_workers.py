"""A comparison in worker processes. A failure ends them all, so they start again without that run."""

import dataclasses
import json
import tempfile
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

_TURN, _TIMINGS = "turn.json", "timings.json"
_TIMED = ("seconds", "ms_per_step", "speedup", "speedup_low", "speedup_high", "contended")
"""All that a round of timing changes in a run."""


@dataclasses.dataclass
class _Salvage:
    """What the first worker had noted when the workers ended."""

    profile: Profile | None = None
    turn: tuple[int, str, int] | None = None
    """The position and label of the run in hand, and how many runs there were."""

    def __call__(self, result: Path) -> None:
        self.turn = _read_note(result.with_name(_TURN))
        if not result.exists():
            return
        saved, timings = _opened(result), _read_note(result.with_name(_TIMINGS))
        if timings and timings["rounds"] > _rounds(saved):
            saved.warnings = timings["warnings"]
            for run, timed in zip(saved.runs, timings["runs"], strict=True):
                vars(run).update(timed)
        if self.profile is None or _rounds(saved) >= _rounds(self.profile):  # an earlier launch's
            self.profile = saved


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

    def note_turn(position: int) -> None:
        turn = [position, comparison.planned[position].label, len(comparison.planned)]
        _write_note(out.with_name(_TURN), turn)

    def save_so_far(only_timed: bool) -> None:
        if (partial := comparison.profile(stopped=True)) is None:
            return
        if only_timed:  # spans are slow to save, and a pause before every round would fall on the baseline
            runs = [{name: getattr(run, name) for name in _TIMED} for run in partial.runs]
            timings = {"rounds": _rounds(partial), "runs": runs, "warnings": partial.warnings}
            _write_note(out.with_name(_TIMINGS), timings)
        else:
            partial.save(out)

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


def _write_note(path: Path, note: object) -> None:
    with replacing(path, durable=False) as scratch:
        scratch.write_text(json.dumps(note), encoding="utf-8")


def _read_note(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None


def _rounds(profile: Profile) -> int:
    return len(profile.runs[0].seconds)


def _opened(path: Path) -> Profile:
    profile = load_profile(path)
    assert isinstance(profile, Profile)
    return profile
