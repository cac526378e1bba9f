"""The probe of `dgnn record`, in our own process, for `engine.record(…, operators=True)`."""

import dataclasses
import os
import tempfile
import time

import pandas as pd

from engine.errors import InputError
from engine.interop.activity import Activity
from engine.measure.probe.findings import read_findings
from engine.measure.probe.probe import Probe
from engine.measure.probed import build_recorded, describe_shortfall, make_settings
from engine.profile.trace_profile import TraceProfile

_STAGE = "dgnn.stage#"


class Operators:
    def __init__(self, warmup: int, steps: int | None) -> None:
        settings = make_settings("", warmup, steps)
        self._folder = tempfile.TemporaryDirectory(prefix="dgnn-", ignore_cleanup_errors=True)
        self._settings = dataclasses.replace(settings, folder=self._folder.name)
        self._clock_ns = time.time_ns() - time.perf_counter_ns()
        self._probe = Probe(self._settings)
        self._probe.attach()

    def name_stage(self, number: int) -> str:
        """The profiler keeps only a name, so that is the stage's number until `finish`."""
        return f"{_STAGE}{number}"

    def finish(self, stages: pd.DataFrame, name: str, command: str) -> tuple[TraceProfile | None, list[str]]:
        """The profile, or else why there is none."""
        self._probe.remove()
        with self._folder:
            found = next(each for each in read_findings(self._settings.folder) if each.pid == os.getpid())
            if found.excerpt is None:
                return None, describe_shortfall(found)
            alone = [dataclasses.replace(found, local_ranks=1)]  # each rank saves its own
            try:
                return build_recorded(
                    self._settings, alone, name, command, lambda a: self._add(a, stages)
                ), []
            except InputError as error:
                return None, [str(error)]

    def _add(self, activity: Activity, stages: pd.DataFrame) -> Activity:
        ranges = activity.ranges.reset_index(drop=True)
        marked = ranges["stage"][ranges["stage"].str.startswith(_STAGE)].str.removeprefix(_STAGE).astype(int)
        for column in ("stage", "batch"):
            ranges.loc[marked.index, column] = stages[column].iloc[marked].array
        # The profiler sees only the loop's thread, so the others' stages go by the clock.
        others = stages[~stages["lane"].isin(stages["lane"].iloc[marked])]
        others = others.assign(**{end: others[end] + self._clock_ns for end in ("start_ns", "end_ns")})
        others = others[
            (others["start_ns"] >= ranges["start_ns"].min()) & (others["end_ns"] <= ranges["end_ns"].max())
        ]
        codes, lanes = pd.factorize(others["lane"])
        first = (
            max([*ranges["thread"].unique(), *activity.calls["thread"].unique(), *activity.thread_names]) + 1
        )
        names = {first + code: lane.partition("(")[2][:-1] for code, lane in enumerate(lanes)}
        others = others.assign(thread=codes + first, process=0, domain="")
        columns = ["process", "thread", "start_ns", "end_ns", "kind", "stage", "domain", "batch"]
        return dataclasses.replace(
            activity,
            ranges=pd.concat([ranges[columns], others[columns]], ignore_index=True),
            thread_names=activity.thread_names | names,
        )
