"""A strategy as plain data: a lane for each stage, and what each stage waits for."""

import dataclasses
import functools
import json
import math
import re
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

from engine.errors import InputError

STAGES = {
    "plan": "Samples neighbours and negatives, and lists the nodes needed, for many batches at once",
    "fetch": "Brings the batch's features to the device that trains",
    "read": "Reads node memory, the vector in which the model sums up each node's past",
    "relay": "Corrects node memory that was read early, and that a batch has changed since",
    "update": "Applies each node's last event to its memory",
    "write": "Stores the new memory of the batch's nodes",
    "embed": "Makes the nodes' embeddings, scores the predictions and takes the loss",
    "backward": "Computes the gradients, as loss.backward() does",
    "sync": "Sums the workers' gradients",
    "step": "Updates the weights with Adam",
}

DISK = "disk"
"""With disk placement, the end of each `plan` task, which reads features. A timeline gives it a lane."""
MEMORY_STAGES = ("read", "relay", "update", "write")
"""They have nothing to do for an event model without memory."""
COMPUTING = ("update", "embed", "backward", "step")
_SENDING = ("read", "relay", "write", "sync")
CHUNKED = ("read", "update")
_TERM = re.compile(r"(\w+)(?:\[i(?:(?:-([0-8]))?(-d)?|(\+d))\])?")


def parse_chunk(stage: str) -> tuple[str, int]:
    """The stage of which this is a chunk, and which one. The last, −1, bears the stage's own name."""
    name, _, chunk = stage.partition("/")
    return name, int(chunk or -1)


class Edge(NamedTuple):
    """`stage` of batch i waits for `waits_for` of batch i − back, less the depth if `plus_depth`.

    With `ahead`, it waits for batch i + depth.
    """

    stage: str
    waits_for: str
    back: int = 0
    plus_depth: bool = False
    ahead: bool = False

    @property
    def term(self) -> str:
        """What it waits for, as users write it: "write[i-1-d]"."""
        offset = f"{-self.back:+}" * bool(self.back) + "-d" * self.plus_depth + "+d" * self.ahead
        return self.waits_for + f"[i{offset}]" * bool(offset)

    @classmethod
    def parse(cls, stage: str, term: object) -> Self:
        parts = _TERM.fullmatch(str(term).replace(" ", "").replace("−", "-"))
        if parts is None:
            raise InputError(
                f'{stage} cannot come after {term!r}. Write "read" for this batch, "read[i-2]" for one '
                'up to 8 batches before, or "read[i-1-d]" to go back by the depth too.'
            )
        return cls(stage, parts[1], int(parts[2] or 0), bool(parts[3]), bool(parts[4]))


def _as_edge(given: object) -> Edge:
    match given:
        case [str(stage), str(term)]:
            return Edge.parse(stage, term)
        case [str(stage), str(waits_for), int(back), bool(plus_depth), *ahead] if len(ahead) <= 1:
            return Edge(stage, waits_for, back, plus_depth, any(ahead))
    raise InputError(f'An edge is a pair such as ("read", "write[i-1]"), not {given!r}.')


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """Its `name`, `lanes` and `edges` make one; an edge may be a pair such as ("read", "write[i-1]")."""

    name: str
    summary: str = ""
    lanes: dict[str, str]
    """Stage → lane. A lane runs its stages in this order, batch after batch."""
    edges: tuple[Edge, ...]
    dedup: bool = True
    """Whether a row or an event that a batch asks for many times is handled once."""
    exact: bool = True
    """Whether it promises to train the same model as `serial`."""
    chunked: bool = False
    """Whether rows are read and updated in chunks, so that reading one overlaps updating the last."""
    depth: int = 0
    takes_turns: bool = False
    """Whether its stages send between workers, and so wait for each other's turn on the one link."""

    def __post_init__(self) -> None:
        if not isinstance(self.lanes, dict) or not isinstance(self.edges, tuple | list):
            raise InputError('A strategy takes lanes such as {"plan": "compute", …}, and a list of edges.')
        object.__setattr__(self, "edges", tuple(map(_as_edge, self.edges)))

    def to_toml(self) -> str:
        """As a file that `--strategy` takes. The depth is a run's option, and is not in it."""

        def spelt(value: object) -> str:
            return json.dumps(value, ensure_ascii=False, default=str)

        lines = [f"{key} = {spelt(getattr(self, key))}" for key in ("name", "summary", "dedup", "chunked")]
        lines += [
            *["exact = false"] * (not self.exact),
            "",
            "[stages]  # a lane runs its stages in this order",
        ]
        for stage in dict.fromkeys([*self.lanes, *(edge.stage for edge in self.edges)]):
            lane = spelt(self.lanes.get(stage, "compute")) + ","
            after = [edge.term for edge in self.edges if edge.stage == stage]
            lines.append(f"{stage:8} = {{ lane = {lane:10} after = {spelt(after)} }}")
        return "\n".join(lines) + "\n"

    @property
    def uses_depth(self) -> bool:
        return any(edge.plus_depth for edge in self.edges)

    @property
    def forwarded_batches(self) -> int:
        """How many earlier batches' writes reach a batch by `relay`, not by `read`."""
        return self.depth if "relay" in self.lanes else 0

    @property
    def stale_batches(self) -> int:
        """How many earlier batches' writes a batch does not see."""
        return self.depth if any(edge.ahead for edge in self.edges) else 0

    @property
    def sending_stages(self) -> set[str]:
        """Those that take turns. On one lane they do so anyway."""
        names = set(_SENDING) - (set() if self.forwarded_batches else {"relay"})
        stages = {stage for stage in self.lanes if self.takes_turns and parse_chunk(stage)[0] in names}
        return stages if len({self.lanes[stage] for stage in stages}) > 1 else set()

    @property
    def late_gradients(self) -> bool:
        return Edge("step", "sync", 1) in self.edges

    def in_chunks(self, chunks: int) -> Self:
        """As the executor runs it, with a stage for each chunk."""
        if chunks == 1 or not self.chunked:
            return self
        parts = {stage: [stage] for stage in self.lanes}
        for stage in CHUNKED:
            parts[stage][:0] = [f"{stage}/{chunk}" for chunk in range(chunks - 1)]
        edges = []
        for edge in self.edges:
            if edge == Edge("update", "read"):
                edges += [Edge(*pair) for pair in zip(parts["update"], parts["read"], strict=True)]
            else:  # a lane runs a stage's chunks in order, so the first waits for all of them
                edges.append(edge._replace(stage=parts[edge.stage][0]))
        lanes = {part: lane for stage, lane in self.lanes.items() for part in parts[stage]}
        return dataclasses.replace(self, lanes=lanes, edges=tuple(edges))

    def for_workers(self) -> Self:
        """Between workers `relay` is an all-to-all, so it gets a lane on which to overlap `embed`.

        And late gradients leave the link to the next batch's rows, for which compute is waiting.
        """
        lanes = {stage: stage if stage == "relay" else lane for stage, lane in self.lanes.items()}
        rows_first = [Edge("sync", "read", -1)] * self.late_gradients
        return dataclasses.replace(self, lanes=lanes, edges=(*self.edges, *rows_first), takes_turns=True)

    def at_depth(self, depth: int) -> Self:
        return dataclasses.replace(self, depth=depth if self.uses_depth else 0)

    def for_stateless(self, absent_stages: tuple[str, ...]) -> Self:
        """For a model that carries no rows from step to step. Any `read` works on what `fetch` brings."""
        lanes = {stage: lane for stage, lane in self.lanes.items() if stage not in absent_stages}
        edges = [edge for edge in self.edges if edge.stage in lanes and edge.waits_for in lanes]
        return dataclasses.replace(
            self, lanes=lanes, edges=(*edges, *[Edge("read", "fetch")] * ("read" in lanes))
        )

    def back(self, edge: Edge) -> int:
        return edge.back + self.depth * (edge.plus_depth - edge.ahead)

    def delay(self, stage: str) -> int:
        """A stage that waits for a later batch comes that many batches later in its lane's order."""
        return max([0, *(-self.back(edge) for edge in self.edges if edge.stage == stage)])

    def slots(self) -> int:
        """The fewest buffers in a ring for which no stage overwrites one that is still in use."""
        return self._slots

    @functools.cached_property
    def _slots(self) -> int:
        lag = self.lags()
        reuses = (("fetch", "backward"), ("read", "backward"), ("update", "write"))
        return int(max(*(lag.get(pair, 0) for pair in reuses), self.depth + 1))

    def leading_stages(self) -> set[str]:
        """Those that may run the whole depth ahead of `update`, and of every stage that may not."""
        lag = self.lags()
        leading = {stage for stage, other in lag if other == "update" and lag[stage, other] > self.depth}
        while held := {a for a, b in lag if a in leading and b not in leading and lag[a, b] < self.depth}:
            leading -= held
        return leading

    def lags(self) -> dict[tuple[str, str], float]:
        """For stages a and b, the least n for which a(i) surely follows b(i − n)."""
        # Planning in bulk loosens the edges of `plan`, so no buffer may rely on them.
        stages = [stage for stage in self.lanes if stage != "plan"]
        lag = dict.fromkeys(product(stages, stages), math.inf)
        for a, b in lag:
            if self.lanes[a] == self.lanes[b]:
                lag[a, b] = max(0, self.delay(b) - self.delay(a) + (stages.index(b) >= stages.index(a)))
        for edge in self.edges:
            if (pair := (edge.stage, edge.waits_for)) in lag:
                lag[pair] = min(lag[pair], max(0, self.back(edge)))  # the last batch has no later one
        for via, a, b in product(stages, repeat=3):
            lag[a, b] = min(lag[a, b], lag[a, via] + lag[via, b])
        return lag
