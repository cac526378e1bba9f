"""What to change in a program, with the gain that a replay predicts and the PyTorch that does it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from engine.analysis.timeline.timeline import NONE
from engine.analysis.trace.causes import find_host_ranges
from engine.analysis.trace.changes import CUDA_GRAPH, NO_SYNC, OVERLAP_COPIES, SCALE
from engine.analysis.trace.predict import Replayer
from engine.analysis.trace.ranges import DATA_LOADER, LOADER_WITH_WORKERS
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.syncs import READ, list_syncs, name_syncs
from engine.analysis.trace.work import Role
from engine.analysis.workloads import listed
from engine.errors import InputError
from engine.profile.trace_profile import LOADER

_WORTH_DOING = 1.03
_WORTH_MOVING = 0.1
_MOST_WORKERS, _UNKNOWN_CORES = 8, 8
_HANDOVER_MS_A_TENSOR, _HANDOVER_GB_PER_S = 0.4, 2.6
"""What the loop itself pays for a worker's batch: a socket for each tensor, and mapping its shared memory."""
_HANDOVER_AT_WORST = 4
"""Times that. A single worker delivers evenly, so a loop's least wait for it may still be a wait."""

_CODE = {
    NO_SYNC: """\
total += loss.detach()  # and not loss.item()
if step % 100 == 0:
    print(total.item())""",
    OVERLAP_COPIES: """\
loader = DataLoader(..., pin_memory=True)
side, main = torch.cuda.Stream(), torch.cuda.current_stream()
batches = iter(loader)
batch = next(batches).to("cuda")
for upcoming in batches:
    with torch.cuda.stream(side):
        upcoming = upcoming.to("cuda", non_blocking=True)
    train_step(batch)  # on the one before
    main.wait_stream(side)
    upcoming.record_stream(main)
    batch = upcoming
train_step(batch)""",
    CUDA_GRAPH: """\
# After a few steps of warm-up on a side stream. Adam needs capturable=True.
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    train_step(static_batch)
for batch in loader:
    static_batch.copy_(batch)
    graph.replay()""",
}
_IN_WORKERS = "loader = DataLoader(..., num_workers={}, persistent_workers=True)"
_IN_BACKGROUND = """\
pool = concurrent.futures.ThreadPoolExecutor(1)  # or processes, for work that holds the GIL
upcoming = pool.submit(prepare)
for step in range(steps):
    batch, upcoming = upcoming.result(), pool.submit(prepare)
    train_step(batch)"""


@dataclass(frozen=True)
class Advice:
    change: str
    """As `--change` takes it."""
    ms_per_step: float | None
    speedup: float
    title: str
    code: str


def advise(replayer: Replayer, causes: dict[str, float]) -> tuple[list[Advice], dict[str, str]]:
    """The advice that gains, best first; and for each change that cannot apply, why."""
    titles = {
        NO_SYNC: "stop reading values from the GPU in each step",
        OVERLAP_COPIES: "send pinned batches a step ahead",
        CUDA_GRAPH: "replay the step as a CUDA graph",
    }
    syncs = list_syncs(replayer.loop)
    if len(reads := syncs["words"][syncs["purpose"] == READ]):
        titles[NO_SYNC] = f"stop waiting for the GPU in {name_syncs(reads)}"
    advice, obstacles = list[Advice](), dict[str, str]()
    for change, title, code in _move_host_work(replayer, causes):
        if (found := replayer.predict(change)).speedup >= _WORTH_DOING:
            advice.append(Advice(change, found.ms_per_step, found.speedup, title, code))
    for changes in (each for count in (1, 2, 3) for each in combinations(titles, count)):
        # Only a graph can be made possible by another change.
        if not replayer.program.work.on_gpu.any() or (obstacles.keys() - {CUDA_GRAPH}) & set(changes):
            continue
        try:
            found = replayer.predict(changes)
        except InputError as error:
            obstacles |= {changes[0]: str(error)} if len(changes) == 1 else {}
            continue
        # Several changes are advised together only if that beats all simpler advice.
        plainer = max((each.speedup for each in advice if len(changes) > 1), default=1)
        if found.speedup >= _WORTH_DOING * plainer:
            title, code = (
                listed(map(titles.__getitem__, changes)),
                "\n\n".join(_CODE[change] for change in changes),
            )
            advice.append(
                Advice(",".join(changes), found.ms_per_step, found.speedup, _as_sentence(title), code)
            )
    return sorted(advice, key=lambda each: -each.speedup), obstacles


def _move_host_work(replayer: Replayer, causes: dict[str, float]) -> Iterator[tuple[str, str, str]]:
    """Work that runs beside the step is waited for only by as much as it outlasts the rest."""
    program, loop = replayer.program, replayer.loop
    ranges, cores = program.ranges, program.trace.machine.cores or _UNKNOWN_CORES
    beside = np.unique(find_host_ranges(ranges, program.work))
    movable = {LOADER, *(ranges.names[code] for code in ranges.name[beside[beside != NONE]])}
    processes = loop.parts["process"].nunique()
    for name in (
        name for name, ms in causes.items() if name in movable and ms >= _WORTH_MOVING * replayer.ms
    ):
        own = loop["cause"] == program.timeline.causes.index(name)
        ms = loop["duration"][own].sum() / 1e6 / (program.steps or 1) / processes
        rest = replayer.predict(f"{SCALE}{name}=0").ms
        workers, handover = min(_MOST_WORKERS, max(2, cores // processes)), 0.0
        if name != LOADER or not ranges.named(DATA_LOADER).any():
            what = "Load the next batch" if name == LOADER else f"Run “{name}” for the next step"
            pace, title, code = ms, f"{what} in the background.", _IN_BACKGROUND
        elif ranges.named(LOADER_WITH_WORKERS).any():
            if cores <= 2 * processes:
                continue
            # Workers deliver in bursts, so the quick steps show what it costs merely to receive a batch.
            by_step = loop.parts[own].groupby(["process", "step"])["duration"].sum() / 1e6
            handover = min(by_step.quantile(0.25), _HANDOVER_AT_WORST * _estimate_handover_ms(loop))
            pace, title = replayer.ms / 2, "Double the data loader's workers, if as many cores are free."
            code = _IN_WORKERS.format("2 * workers")
        else:
            handover = _estimate_handover_ms(loop)
            pace = max(ms / workers, (ms + rest + handover) * processes / cores)
            title, code = f"Give the data loader {workers} workers.", _IN_WORKERS.format(workers)
        yield f"{SCALE}{name}={round(min(1, max(handover, pace - rest) / ms), 3):g}", title, code


def _estimate_handover_ms(loop: Loop) -> float:
    """A batch is taken to be what a step sends to its GPU, or else one small tensor."""
    sizes = loop.program.work.bytes[loop.parts.index[loop["role"] == Role.UPLOAD]]
    batches = (loop.program.steps or 1) * loop.parts["process"].nunique()
    tensors = max(1, len(sizes) / batches)
    return float(tensors * _HANDOVER_MS_A_TENSOR + sizes.sum() / batches / _HANDOVER_GB_PER_S / 1e6)


def _as_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
