"""Makes a trace's spans from an export's ranges and GPU work, with each under the range that launched it."""

import pandas as pd

from engine.instrument.ranges import DOMAIN
from engine.interop.nsight_tables import LONGEST_FULL_NAME, LONGEST_NAME, Export
from engine.profile.checks import LARGEST
from engine.profile.nesting import find_enclosing
from engine.profile.run import table
from engine.profile.trace_profile import KERNEL_COLUMNS, TRACE_COLUMNS

_AUTOGRAD_THREAD = "pt_autograd"


def read_spans(export: Export, work: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The `spans`, `kernels` and `warnings` of a `TraceProfile`. `work` is the export's."""
    ranges = export.ranges().sort_values(["start_ns", "end_ns"], ascending=[True, False], ignore_index=True)
    work = work.sort_values("start_ns", kind="stable", ignore_index=True)
    work.index += len(ranges)
    if ranges.empty and work.empty:
        return table(TRACE_COLUMNS), table(KERNEL_COLUMNS), []
    names = export.thread_names(pd.concat([ranges["thread"].astype("Int64"), work["thread"]]))
    numbers, ids = pd.factorize(work["name_id"])
    kernels = table(KERNEL_COLUMNS, enumerate(export.full_names(pd.Series(ids))))

    # Only our own ranges are known to have a batch as their payload.
    ranges = ranges.assign(
        batch=ranges["payload"].where(ranges["domain"] == DOMAIN), lane=_threads(ranges, names)
    )
    work = work.assign(
        kernel=pd.Series(numbers, work.index, "Int64").where(numbers >= 0),
        lane="GPU " + work["device"].astype("str") + ", stream " + work["stream"].astype("str"),
        domain="",
    )
    spans = pd.concat([part[[name for name in TRACE_COLUMNS if name in part]] for part in (ranges, work)])
    origin = int(spans["start_ns"].min())
    if (spans["end_ns"] < spans["start_ns"]).any() or int(spans["end_ns"].max()) - origin > LARGEST:
        raise ValueError("it holds impossible times")
    process = spans["process"].rank(method="dense").astype("int64") - 1
    parent, by_time = _parents(ranges, work, names)
    spans = spans.assign(
        span=spans.index,
        process=process,
        lane="process " + process.astype("str") + ": " + spans["lane"] if process.any() else spans["lane"],
        start_ns=spans["start_ns"] - origin,
        end_ns=spans["end_ns"] - origin,
        parent=parent,
        by_time=spans.index.isin(by_time),
    )
    spans.loc[work.index, "batch"] = ranges["batch"].reindex(spans.loc[work.index, "parent"]).array
    spans = spans[list(TRACE_COLUMNS)].astype(TRACE_COLUMNS).reset_index(drop=True)
    return spans, kernels, _warnings(ranges, work, kernels)


def _threads(ranges: pd.DataFrame, names: dict[int, str]) -> pd.Series:
    threads = ranges[["process", "thread"]].drop_duplicates().sort_values("thread")
    lanes = {
        thread: f"thread {number}" + (f" ({names[thread]})" if names.get(thread) else "")
        for thread, number in zip(threads["thread"], threads.groupby("process").cumcount(), strict=True)
    }
    return ranges["thread"].map(lanes).astype("str")


def _parents(ranges: pd.DataFrame, work: pd.DataFrame, names: dict[int, str]) -> tuple[pd.Series, pd.Index]:
    """Each span's parent, and the spans whose parent is on another thread."""
    launched = work.dropna(subset="thread").astype({"thread": "int64", "launch_ns": "int64"})
    launches = launched.assign(start_ns=launched["launch_ns"], end_ns=launched["launch_ns"])
    parent = find_enclosing(ranges, launches, "thread")

    # `backward()` waits while autograd's thread launches, outside the caller's ranges. A thread that has
    # ranges of its own, and launches between them, is working for no one else.
    autograd = [thread for thread, name in names.items() if name.startswith(_AUTOGRAD_THREAD)]
    callers = ranges[~ranges["thread"].isin(autograd)]
    everything = pd.concat([part[["process", "thread", "start_ns", "end_ns"]] for part in (ranges, launches)])
    orphans = everything[
        parent.reindex(everything.index).isna() & ~everything["thread"].isin(callers["thread"])
    ]
    # A loader's range may be open at the same moment, so threads that launch kernels are preferred.
    computes = callers["thread"].isin(launches[launches["kind"] != "copy"]["thread"].unique())
    callers = callers[computes | ~computes.groupby(callers["process"]).transform("any")]
    if len(orphans):
        guessed = find_enclosing(callers, orphans, "process").reindex(orphans.index).dropna()
        guessed = guessed[guessed < guessed.index]
        parent.loc[guessed.index] = guessed
        return parent, guessed.index
    return parent, orphans.index


def _warnings(ranges: pd.DataFrame, work: pd.DataFrame, kernels: pd.DataFrame) -> list[str]:
    cut = sum((part["stage"].str.len() >= LONGEST_NAME).sum() for part in (ranges, work))
    counts = {
        "Ranges that were never closed: {:,}. They are taken to end with the last NVTX event, as in "
        "`nsys stats`.": ranges["open"].sum(),
        "CUDA graphs traced as a whole: {:,}. To see their kernels, capture with --cuda-graph-trace=node.": (
            work["kind"] == "graph"
        ).sum(),
        "GPU operations whose launch was not recorded, and which so lie under no range: {:,}.": (
            work["thread"].isna().sum()
        ),
        f"Spans whose names were cut to {LONGEST_NAME} characters: {{:,}}.": cut,
        f"Kernels whose full names were cut to {LONGEST_FULL_NAME:,} characters: {{:,}}.": (
            (kernels["name"].str.len() >= LONGEST_FULL_NAME).sum()
        ),
    }
    warnings = [words.format(count) for words, count in counts.items() if count]
    if ranges.empty:
        warnings.append(
            "The trace has no NVTX ranges, so GPU work cannot be tied to your code. Mark the loop with "
            "`engine.record` or `torch.cuda.nvtx.range`, and capture with -t cuda,nvtx."
        )
    return warnings
