"""The one run configuration, which feeds the command line, the app and the profile."""

import dataclasses
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.models.specs import MAX_LAYERS, MAX_NEIGHBOURS, MODELS, OWN_OPTIONS, SNAPSHOTS, ModelSpec, spec_of
from engine.util.files import expand_user
from engine.util.options import Options, flag, option, spell

MAX_DEPTH = 32

PRECISIONS = ("float32", "tf32", "bf16")
_MODELS_TAKING = {
    name: [model for model in MODELS if name in MODELS[model].options]
    for options in (OWN_OPTIONS, *(spec.options for spec in MODELS.values()))
    for name in options
}
OWN_MODELS: dict[str, type] = {}
"""The classes that this process has been given as a model, by the names that configurations hold."""

MAX_CHUNKS = 32
USE_OPTIONS = ("batch_size", "device", "placement", "kernels", "threads")
"""The options of a run that a trained model takes too."""


EVALUATION_OPTIONS = ("epochs", "patience", "eval_negatives", "split", "withhold")
"""Those of a run that is trained to its end, and not of one that is timed."""
NAMED_NEGATIVES = ("random", "historical", "inductive", "all")
_EPOCHS, _EPOCHS_WITH_PATIENCE = 5, 100


def is_own_model(name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(r".+:\w+", name) is not None


@dataclass(frozen=True, kw_only=True)
class RunConfig(Options):
    """Everything that decides what a run trains and how. `None` and "auto" are resolved when it starts."""

    model: str = option(
        "tgn",
        "The model to train, or your own as FILE.py:CLASS.",
        choices=tuple(MODELS),
        admits=is_own_model,
    )
    strategy: str = option(
        "lookahead",
        "How stages are ordered: serial, dedup, prefetch, microbatch, hierarchical, lookahead, stale, auto, "
        "or your own FILE.toml.",
    )
    depth: int | None = option(
        None,
        "How many batches may be ahead of the one computing, in a pipeline.",
        int,
        limits=(0, MAX_DEPTH),
    )
    batch_size: int = option(200, "Events in a batch.", int, limits=(1, 1_000_000))
    chunks: int | None = option(
        None,
        "The chunks in which microbatch and hierarchical move rows; by default, a probe's fastest.",
        int,
        limits=(1, MAX_CHUNKS),
    )
    workers: int = option(1, "Processes that share each batch, and the memory.", int, limits=(1, 1024))
    partition: str = option(
        "balanced", "Which worker owns each node.", choices=("range", "modulo", "balanced")
    )
    backend: str = option(
        "auto",
        "How workers talk. auto is nccl where each has a GPU of its own, and gloo otherwise.",
        choices=("auto", "gloo", "nccl"),
    )
    timeout: float = option(300.0, "Seconds that a worker waits for another.", float, limits=(1, 10**6))
    window: str | None = option(
        None, "The events in a snapshot: a count, or a duration such as 7d. By default, 4 strides."
    )
    stride: str | None = option(
        None, "From one snapshot to the next, in the same kind of unit. By default, a quarter of a window."
    )
    snapshots: int = option(4, "Consecutive snapshots that a step takes.", int, limits=(1, 64))
    horizon: int = option(1, "Periods ahead that signals are forecast.", int, limits=(1, 256))
    own_history: bool = option(
        True,
        "A forecast starts from the best linear map of the node's own values, and learns in their units.",
        bool,
    )
    convolve_state: bool = option(
        False, "tgcn also convolves its hidden state, as its authors' code does.", bool
    )
    cache: int = option(
        1024, "MiB of device memory in which to keep snapshots' first aggregations.", int, limits=(0, 2**20)
    )
    epochs: int = option(
        None, "Passes over the training events: 5, or up to 100 with --patience.", int, limits=(1, 1_000_000)
    )
    patience: int | None = option(
        None, "Stop once this many epochs have not improved on validation.", int, limits=(1, 1_000_000)
    )
    eval_negatives: str = option(
        "random",
        "What validation and test score against: one random, historical or inductive negative; or, for MRR, "
        "all destinations, a number of them, or those in a FILE.",
    )
    split: str | None = option(
        None,
        "The shares of training, validation and test, by default 0.7,0.15,0.15; or the last times or dates "
        "of the first two.",
    )
    withhold: float = option(
        0.0, "The share of nodes that lose their training events. DyGLib's is 0.1.", float, limits=(0, 0.9)
    )
    steps: int | None = option(None, "Take this many steps, and skip evaluation.", int, limits=(1, 10**9))
    seed: int = option(0, "Seeds the weights, dropout and training's negatives.", int, limits=(0, 2**32 - 1))
    device: str = option("auto", "auto, cpu, cuda or cuda:N. auto takes a GPU where there is one.")
    placement: str = option(
        "auto",
        "Where node memory, features and signals live. host is pinned memory, and disk leaves edge features "
        "in their file. auto takes the first that has room.",
        choices=("auto", "device", "host", "disk"),
    )
    kernels: str = option(
        "fused", "Our kernels, or their PyTorch references.", choices=("fused", "reference")
    )
    precision: str = option(
        "float32",
        "To what a GPU's matrix products round their operands. tf32 and bf16 are inexact.",
        choices=PRECISIONS,
    )
    replay: str = option(
        "auto",
        "Replay steps as CUDA graphs. auto is on for a GPU, unless workers use Gloo.",
        choices=("auto", "on", "off"),
    )
    threads: int | None = option(
        None, "CPU threads for each worker; by default, its share of the usable cores.", int, limits=(1, 1024)
    )
    learning_rate: float | None = option(
        None, "Adam's learning rate: 1e-4, or up to 3e-3 for a snapshot model.", float, limits=(0, 10)
    )
    dropout: float = option(None, "The rate of dropout: 0.1, or 0.4 for graphmixer.", float, limits=(0, 0.9))
    dim: int = option(
        None,
        "Width of a node's state and embedding: 100, or 172 where there is no memory.",
        int,
        limits=(2, 1024),
    )
    heads: int = option(2, "Attention heads.", int, limits=(1, 8))
    neighbours: int = option(
        None,
        "Latest events that a root sees, or an end mails to: 10 with memory, 20 without, 31 for dygformer.",
        int,
        limits=(1, MAX_NEIGHBOURS),
    )
    layers: int = option(None, "Hops of attention: 1, or 2 for tgat.", int, limits=(1, MAX_LAYERS))
    pair_history: bool = option(
        False, "The scorer also sees the counts and ages of each pair and its ends.", bool
    )
    pair_lag: int = option(
        1,
        "Pair history learns of events in blocks of this many. 1 is exact, and 200 is TGB's protocol.",
        int,
        limits=(1, 1_000_000),
    )
    model_options: str | None = option(None, "Your own model's options, as NAME=VALUE,NAME=VALUE.")
    time_scale: float | None = option(
        None,
        "The length of time, in the graph's unit, that the time code takes as 1. By default, it follows from "
        "the training events.",
        float,
        limits=(1e-24, 1e24),
    )
    decay_time: float | None = option(
        None,
        "The time in which tpnet's walks fade by a factor of e. By default, the training events' span.",
        float,
        limits=(1e-24, 1e24),
    )

    def __post_init__(self) -> None:
        self._settle("model", model_name(self.model))
        given: Any = self.strategy
        if hasattr(given, "to_toml"):  # as text, an `engine.Strategy` travels to workers and into profiles
            self._settle("strategy", given.to_toml())
            self._settle("depth", (given.depth or None) if self.depth is None else self.depth)
        elif isinstance(given, os.PathLike):
            self._settle("strategy", os.fspath(given))
        super().__post_init__()
        self._settle("device", str(self.device))  # admits a torch.device
        for name in ("window", "stride"):
            self._settle(name, None if getattr(self, name) is None else str(getattr(self, name)))
        for name in ("pair_history", "own_history", "convolve_state"):
            self._settle(name, bool(getattr(self, name)))
        for name in ("eval_negatives", "split", "model_options"):
            self._settle(name, spell(getattr(self, name)))
        defaults = {"epochs": _EPOCHS_WITH_PATIENCE if self.patience else _EPOCHS, **self.spec.defaults}
        for field in dataclasses.fields(self):
            default = defaults.get(field.name, field.default)
            if getattr(self, field.name) is None:
                self._settle(field.name, default)
            if getattr(self, field.name) != default and not applies(field.name, self.model):
                models = ", ".join(_MODELS_TAKING[field.name]) or "your own model"
                raise InputError(
                    f"{flag(field.name)} has no meaning for {self.model}: it applies to {models}. Leave it "
                    "out, or change --model."
                )
        self._check_together()

    def _check_together(self) -> None:
        if self.neighbours > self.spec.most_neighbours:
            raise InputError(
                f"--neighbours must be a whole number from 1 to {self.spec.most_neighbours} for "
                f"{self.model}, not {self.neighbours}."
            )
        if self.placement == "disk" and self.on_snapshots:
            raise InputError(
                f"--placement disk is for edge features, which {self.model} does not read. Use host."
            )
        if self.pair_lag > 1 and not self.pair_history:
            raise InputError("--pair-lag delays the pair history. Add --pair-history, or leave it out.")
        if re.fullmatch(r"[-+]?[\d.]*", self.eval_negatives) and not re.fullmatch(
            r"[1-9]\d*", self.eval_negatives
        ):
            raise InputError(
                f"--eval-negatives takes {', '.join(NAMED_NEGATIVES)}, a whole number from 1, or a file, not "
                f"{self.eval_negatives!r}."
            )
        if self.steps is not None and (self.patience or self.eval_negatives != "random"):
            name = "patience" if self.patience else "eval_negatives"
            raise InputError(f"{flag(name)} is for evaluation, which --steps skips. Leave one of them out.")
        if self.precision == "bf16" and (self.on_snapshots or self.kernels == "reference"):
            raise InputError(
                "--precision bf16 needs an event model with --kernels fused: other runs use PyTorch's "
                "products, which take float32 tensors no lower than tf32."
            )
        if applies("heads", self.model) and self.dim % self.heads:
            raise InputError(f"--dim ({self.dim}) must be a multiple of --heads ({self.heads}).")

    def _settle(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def spec(self) -> ModelSpec:
        return spec_of(self.model)

    @property
    def on_snapshots(self) -> bool:
        return self.spec.family is SNAPSHOTS

    @property
    def fan_outs(self) -> tuple[int, ...]:
        return self.spec.fan_outs(self.neighbours, self.layers)

    @property
    def ranks(self) -> bool:
        """Whether evaluation ranks each event among many negatives, and so has an MRR."""
        return self.eval_negatives not in ("random", "historical", "inductive")

    @property
    def rounds_products(self) -> bool:
        return self.precision != "float32"

    @property
    def distributed(self) -> bool:
        """Whether it runs in worker processes. Naming a backend asks for that even with one."""
        return self.workers > 1 or self.backend != "auto"

    @property
    def workload(self) -> tuple[object, ...]:
        """What decides the losses. Runs that share it on one graph should train the same model."""
        batches = (self.batch_size, self.window, self.stride, self.snapshots, self.steps)
        sizes = (self.dim, self.heads, self.neighbours, self.layers, self.time_scale, self.decay_time)
        model: tuple[object, ...] = (self.model, self.model_options, self.pair_history, self.pair_lag)
        model += (self.horizon, self.own_history, self.convolve_state)
        return (*model, self.seed, self.learning_rate, self.dropout, *batches, *sizes)


def model_name(given: Any) -> Any:
    """A model's name here, from its spelling in the papers, such as "T-GCN" or "EvolveGCN-O".

    A user's class gets the name by which another process can find it.
    """
    if isinstance(given, type):
        script = given.__module__ == "__main__" and getattr(sys.modules["__main__"], "__file__", None)
        name = f"{script or given.__module__}:{given.__name__}"
        OWN_MODELS[name] = given
        return name
    plain = str(given).lower().replace("-", "").replace("_", "").replace("gcno", "gcn")
    return plain if plain in MODELS else given


def applies(name: str, model: Any) -> bool:
    """Whether a run's option has a meaning for a model."""
    return name not in _MODELS_TAKING or name in spec_of(str(model_name(model))).options


@dataclass(frozen=True, kw_only=True)
class CheckpointOptions(Options):
    """Where a run starts from, and where and how often it is saved."""

    start_from: str | None = option(None, "A checkpoint or saved model, whose weights training starts from.")
    checkpoint: str | None = option(None, "A folder in which to keep the model, and all that resuming needs.")
    resume: bool = option(False, "Go on from the checkpoint, if there is one yet.", bool)
    checkpoint_every: float | None = option(
        None,
        "Seconds between checkpoints within an epoch; by default 60, or more where saving is slow.",
        float,
        limits=(0, 10**9),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.checkpoint is None and (self.resume or self.checkpoint_every is not None):
            raise InputError("--resume and --checkpoint-every need a folder. Add --checkpoint DIR.")
        for name in ("checkpoint", "start_from"):
            if (folder := getattr(self, name)) is not None:
                if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
                    raise InputError(f"{flag(name)} takes a folder's path, not {folder!r}.")
                object.__setattr__(self, name, os.fspath(folder))

    @property
    def folder(self) -> Path | None:
        return None if self.checkpoint is None else expand_user(self.checkpoint)


@dataclass(frozen=True, kw_only=True)
class MeasureConfig(Options):
    """How a comparison measures its runs."""

    repeats: int | None = option(
        None,
        "Timed passes of each run, in turns; by default, enough for intervals of ±4%, within --budget.",
        int,
        limits=(2, 1000),
    )
    budget: float = option(
        40.0,
        "Seconds for all timed passes, unless --repeats is given. Five always run.",
        float,
        limits=(0, 10**6),
    )
    accuracy_steps: int = option(
        512,
        "The most steps that an inexact run and its baseline train for, to compare their AP; 0 skips that.",
        int,
        limits=(0, 10**9),
    )
    counters: str = option(
        "on", "Add a pass of about 3 s to each GPU run, to read NVML's counters.", choices=("on", "off")
    )
