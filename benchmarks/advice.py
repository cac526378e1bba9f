"""How well the gain of `dgnn explain`'s top advice is predicted, for ordinary programs of several kinds.

python -m benchmarks.advice [--device cpu] [--only NAME ...] [--keep DIR]

Each of benchmarks/programs is recorded, and then run with that advice applied. The aims: a replay of the
unchanged trace is within 3% of its step; a prediction is within 10% in the median, and 20% at worst.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.programs.turns import TIMED_STEPS, WARM_UP_STEPS, holding_back, is_waiting
from engine.analysis.trace.advice import Advice
from engine.analysis.trace.explain import explain_trace
from engine.analysis.trace.replay import read_loop, replay_ms
from engine.profile.profile import load_profile
from engine.profile.trace_profile import TraceProfile

PROGRAMS = (
    "tgn",
    "sage",
    "convnet",
    "compiled",
    "ddp",
    "transformer",
    "forecaster",
    "recommender",
    "denoiser",
)

_ROOT = Path(__file__).resolve().parents[1]
_PROFILED_STEPS, _FEWER_STEPS = 12, {"tgn": 5}  # whose every step has some 25,000 operators
_STARTING_SECONDS = {"cuda": 75, "cpu": 600}
_ARCHIVE = "profiles.zip"
_POLL_SECONDS = 0.1
_LOSS_TOLERANCE = 0.05
"""Of the fall from the first step's loss. A GPU's sums do not repeat exactly."""


@dataclass
class Outcome:
    name: str
    before: dict[str, float] | None = None
    after: dict[str, float] | None = None
    """The program's own figures, of which it has none if it failed."""
    replay_error: float | None = None
    advice: Advice | None = None

    @property
    def has_same_loss(self) -> bool:
        assert self.before and self.after
        fall = self.before["first_loss"] - self.before["loss"]
        return abs(self.after["loss"] - self.before["loss"]) <= _LOSS_TOLERANCE * fall

    @property
    def error(self) -> float | None:
        if not (self.advice and self.advice.ms_per_step and self.after and self.has_same_loss):
            return None
        return self.advice.ms_per_step / self.after["ms_per_step"] - 1

    @property
    def has_failed(self) -> bool:
        return self.replay_error is None or (self.advice is not None and self.error is None)


class Run:
    """A program under `dgnn record`, which begins only after the steps that the program times."""

    def __init__(self, outcome: Outcome, device: str, stem: Path) -> None:
        self.outcome = outcome
        self.report, self.log, self.profile = (stem.with_suffix(end) for end in (".json", ".log", ".dgnn"))
        modules = ["launch"] * (outcome.name == "ddp") + [outcome.name]
        program = [sys.executable, "-m", *(f"benchmarks.programs.{module}" for module in modules)]
        program += ["--device", device, "--report", str(self.report), *_list_options(outcome.advice)]
        record = [sys.executable, "-m", "engine", "record", "--out", str(self.profile)]
        steps = _FEWER_STEPS.get(outcome.name, _PROFILED_STEPS)
        record += ["--warmup", str(WARM_UP_STEPS + TIMED_STEPS + 1), "--steps", str(steps), "--"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                record + program, cwd=_ROOT, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def is_starting(self) -> bool:
        return self.process.poll() is None and not is_waiting(self.report)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def add_to(self, archive: Path) -> None:
        with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as kept:
            for file in filter(Path.exists, (self.profile, self.log)):
                kept.write(file, file.name)

    def read_figures(self) -> dict[str, float]:
        """They count even if the program then failed to end cleanly."""
        if not (self.report.exists() and (text := self.report.read_text())):
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
            raise RuntimeError(f"it ended with status {self.process.returncode}, after:\n{tail}")
        return json.loads(text)


def _list_options(advice: Advice | None) -> list[str]:
    if advice is None:
        return []
    workers = re.search(r"num_workers=(\d+)", advice.code)
    return ["--fix", advice.change, *(["--workers", workers[1]] if workers else [])]


def run_in_turns(outcomes: list[Outcome], device: str, folder: Path, label: str) -> Iterator[Run]:
    """Yields each as it ends."""
    with ExitStack() as stack:
        with holding_back(folder):
            runs = [Run(outcome, device, folder / f"{outcome.name}-{label}") for outcome in outcomes]
            for run in runs:
                stack.callback(run.kill)
            deadline = time.monotonic() + _STARTING_SECONDS[device]
            while any(run.is_starting for run in runs) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            for run in runs:
                if run.is_starting:
                    run.kill()
        while runs:
            time.sleep(_POLL_SECONDS)
            for run in [run for run in runs if run.process.poll() is not None]:
                runs.remove(run)
                run.kill()  # a loader's workers may outlive a crash, and hold the turn
                yield run


def note_advice(run: Run) -> str:
    outcome = run.outcome
    outcome.before = run.read_figures()
    trace = load_profile(run.profile)
    assert isinstance(trace, TraceProfile)
    found = explain_trace(trace)
    if found.replayer is None or found.ms_per_step is None:
        raise RuntimeError(f"its recording has no steps to replay. {' '.join(trace.warnings)}")
    program = found.replayer.program
    outcome.replay_error = replay_ms(read_loop(program)) / program.recorded_ms - 1
    outcome.advice = next(iter(found.advice), None)
    lines = [
        f"{_format_step(outcome.before)} ms a step by its own clock, {found.ms_per_step:.2f} as explained, "
        f"and {program.recorded_ms:.2f} under the profiler, which replays {outcome.replay_error:+.2%} off.",
        found.verdict,
        *trace.warnings,
        *found.notes,
        *(f"{each.change} would take {each.ms_per_step:.2f} ms: {each.title}" for each in found.advice),
    ]
    return "\n    ".join(lines + ["There is no advice."] * (not found.advice))


def note_effect(run: Run) -> str:
    outcome = run.outcome
    outcome.after = after = run.read_figures()
    assert outcome.before and outcome.advice
    losses = f"{after['loss']:.4f} against {outcome.before['loss']:.4f}, from {after['first_loss']:.4f}"
    took = f"{after['ms_per_step']:.2f} ms a step with {outcome.advice.change}"
    if outcome.error is None:
        return f"{took}, but the loss is WRONG: {losses}."
    return f"{took}; the prediction is off by {outcome.error:+.1%}. The loss is right: {losses}."


def print_summary(outcomes: list[Outcome]) -> None:
    print(
        "\n| Program | Step, ms | Replay's error | Top advice | Predicted | Real | Error |\n"
        + "|---" * 7
        + "|"
    )
    for each in outcomes:
        advice = each.advice.change if each.advice else "failed" if each.has_failed else "none"
        cells = [each.name, _format_step(each.before), _format(each.replay_error, "+.2%"), advice]
        cells += [_format(each.advice.ms_per_step if each.advice else None, ".2f"), _format_step(each.after)]
        print("|", " | ".join([*cells, "failed" if each.has_failed else _format(each.error, "+.1%")]), "|")
    if replays := [abs(each.replay_error) for each in outcomes if each.replay_error is not None]:
        print(f"\nThe worst of {len(replays)} replays is off by {max(replays):.2%}.")
    if errors := [abs(each.error) for each in outcomes if each.error is not None]:
        median, worst = statistics.median(errors), max(errors)
        print(
            f"Of {len(errors)} predictions, the median is off by {median:.1%}, and the worst by {worst:.1%}."
        )


def _format(figure: float | None, form: str) -> str:
    return "–" if figure is None else format(figure, form)


def _format_step(figures: Mapping[str, float] | None) -> str:
    return _format(figures["ms_per_step"] if figures else None, ".2f")


def measure(outcomes: list[Outcome], device: str, keep: Path | None) -> None:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for label, note in (("before", note_advice), ("after", note_effect)):
            for run in run_in_turns(outcomes, device, Path(folder), label):
                if keep:
                    run.add_to(keep / _ARCHIVE)
                try:
                    words = note(run)
                except Exception as error:  # the other programs go on
                    words = f"FAILED with {type(error).__name__}: {error}"
                print(f"[{time.monotonic() - began:3.0f} s] {run.outcome.name}, {label}: {words}", flush=True)
            outcomes = [outcome for outcome in outcomes if outcome.advice]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda")
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=PROGRAMS, metavar="NAME")
    parser.add_argument("--keep", type=Path, metavar="DIR", help=f"for {_ARCHIVE}: all profiles and output")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        (options.keep / _ARCHIVE).unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the programs end with us
    outcomes = [Outcome(name) for name in dict.fromkeys(options.only)]
    # On a CPU, saving one program's profile would slow the next one's steps.
    for group in [outcomes] if options.device == "cuda" else [[each] for each in outcomes]:
        measure(group, options.device, options.keep)
    print_summary(outcomes)
    if failed := [each.name for each in outcomes if each.has_failed]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
