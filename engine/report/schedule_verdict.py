"""Which attention schedule won and why, in plain text, from the measured figures and the graph's degrees."""

from typing import NamedTuple

from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import BASELINE, ScheduleRun
from engine.report.schedule_table import EVEN, busiest_load, ratio_text
from engine.util.words import byte_size, pluralise

ABOUT = (
    "Graph attention sums each node's neighbours with learned weights. A schedule is one way to share that "
    "work among threads; all give the same answer."
)
LAYERS = {"gt": "TransformerConv", "agnn": "AGNNConv", "gat": "GATConv", "gatv2": "GATv2Conv"}
"""The layer of `engine.nn` that has each score."""

_CLEAR_LEAD = 1.1
_HUB = 10  # times the mean degree


class ScheduleVerdict(NamedTuple):
    gist: str
    why: str
    """The rest of the sentence."""

    def __str__(self) -> str:
        return self.gist + self.why


def rank_schedules(profile: KernelProfile) -> list[ScheduleRun]:
    """Those that passed their check, the fastest at forward plus backward first."""
    return sorted((run for run in profile.schedules if run.correct and run.train_ms), key=_ms)


def schedule_verdict(profile: KernelProfile) -> ScheduleVerdict:
    ranked = rank_schedules(profile)
    if not ranked:
        return ScheduleVerdict("No schedule ran and gave the right answer", ", so there is no winner.")
    best, *others = ranked
    if not others:
        return ScheduleVerdict(f"Only {_name(best)} ran and gave the right answer", ", so it has no rival.")
    plain = next((run for run in others if run.name == BASELINE), None)
    reference = plain or others[0]
    speed = f"{ratio_text(_ms(reference) / _ms(best))} the speed of {_name(reference)}"
    if len(best.train_samples_ms) == 1:
        return ScheduleVerdict("No winner yet", f": {_name(best)} led, at {speed}, but was timed only once.")
    if _ms(reference) < _CLEAR_LEAD * _ms(best):
        return ScheduleVerdict("No clear winner", f": {_name(best)} leads, at only {speed}.")
    if best.name == BASELINE:
        return ScheduleVerdict(f"Plain PyTorch is fastest, at {speed}", ", so fusing does not pay here.")
    rival = next((run for run in others if run is not plain), None)
    if rival and _ms(rival) < _CLEAR_LEAD * _ms(best):
        gist = f"The {best.name} and {rival.name} schedules are about equally fast, at up to {speed}"
        return ScheduleVerdict(gist, f", because {_why_fusing_wins(profile, best, plain, 'each')}.")
    why = _why_it_beats_fused(profile, best) if rival else None
    gist = f"The {best.name} schedule runs attention {'fastest, ' * bool(rival or not plain)}at {speed}"
    return ScheduleVerdict(gist, f", because {why or _why_fusing_wins(profile, best, plain, 'it')}.")


def auto_note(profile: KernelProfile) -> str:
    """How the layers' own choice fares."""
    chosen = next(run for run in profile.schedules if run.name == profile.chosen)
    picks, ranked = (
        f"On this graph our layer uses the {chosen.name} schedule by default",
        rank_schedules(profile),
    )
    if chosen not in ranked:
        return f"{picks}, which {'failed its check' if chosen.reason is None else 'could not run'}."
    if better := better_than_auto(profile):
        return f"{picks}, which takes {_ms(chosen) / _ms(better) - 1:.0%} longer than {better.name}."
    return f"{picks}."


def better_than_auto(profile: KernelProfile) -> ScheduleRun | None:
    """A schedule that is worth asking for by name."""
    ranked = rank_schedules(profile)
    chosen = next((run for run in ranked if run.name == profile.chosen), None)
    if chosen and (len(chosen.train_samples_ms) == 1 or _ms(chosen) < _CLEAR_LEAD * _ms(ranked[0])):
        return None
    return next(iter(ranked), None)


def _why_it_beats_fused(profile: KernelProfile, best: ScheduleRun) -> str | None:
    """`None` where the degrees do not explain its lead."""
    graph, piece = profile.graph, busiest_load(best)
    most, mean = graph.max_degree, graph.edges / max(1, graph.nodes)
    hubs, hub = most >= _HUB * mean, f"the busiest node's {most:,} edges (the mean is {mean:,.0f})"
    if best.name == "split" and piece and piece < most:
        return f"it cuts {hub} into pieces of {piece:,} that run at once, so no thread is left with them all"
    if best.name == "split" and most > 2 * mean:
        return f"degrees vary, up to {most:,}, and it puts nodes of like degree together, so few threads wait"
    if best.name in ("smmf", "pmf") and hubs:
        return f"it spreads the scoring of {hub} over many threads"
    if best.name == "node" and not hubs:
        return f"no node has more than {pluralise(most, 'edge')}, so sharing them out only adds work"
    return None


def _why_fusing_wins(profile: KernelProfile, best: ScheduleRun, plain: ScheduleRun | None, who: str) -> str:
    edges = pluralise(profile.graph.edges, "edge")
    fusing = "sums features as it reads them, where PyTorch first copies them for every edge"
    if plain and plain.peak_bytes and best.peak_bytes:
        return f"{who} {fusing}, and so needs {byte_size(plain.peak_bytes)}, not {byte_size(best.peak_bytes)}"
    if profile.config.device == "cpu" and len(best.loads) > 1 and (best.imbalance or EVEN) < EVEN:
        return f"{who} gives {best.loads['rank'].max():,} threads equal shares of the {edges}, and {fusing}"
    return f"{who} {fusing}"


def _name(run: ScheduleRun) -> str:
    return "plain PyTorch" if run.name == BASELINE else f"the {run.name} schedule"


def _ms(run: ScheduleRun) -> float:
    assert run.train_ms is not None
    return run.train_ms
