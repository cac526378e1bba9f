"""Saves a run as it goes, and takes it up again."""

import dataclasses
import time
from collections.abc import Mapping
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch

from engine.config import CheckpointOptions, RunConfig, is_own_model
from engine.distributed.rank import is_main_rank
from engine.errors import InputError, TrainingError
from engine.strategies.grid import settle
from engine.strategies.named import named_strategy
from engine.training.checkpoint import folder as stored
from engine.training.checkpoint import format1
from engine.training.checkpoint.provenance import Hashing, Provenance
from engine.training.checkpoint.trained_model import (
    TrainedModel,
    describe_model,
    load_model,
    own_model,
    read_model,
)
from engine.training.checkpoint.warm_start import inherited_options
from engine.training.result import TrainResult
from engine.training.trainer import Trainer
from engine.util.files import expand_user
from engine.util.options import flag

_ROUNDING = ("device", "threads", "kernels", "precision", "replay", "backend")
_MAY_CHANGE = (*_ROUNDING, "placement", "cache", "timeout", "epochs", "patience", "steps")
_PROBED = ("strategy", "depth", "chunks", "time_scale", "decay_time", "learning_rate")
_DEFAULT_SECONDS, _LEAST_TRAINING_FOR_SAVING = 60.0, 20


def starting_config(keeping: CheckpointOptions, given: Mapping[str, Any]) -> RunConfig:
    """A resumed run has the checkpoint's options, and the choices that its probes made."""
    folder = keeping.folder
    if folder is None or not _resumes(keeping):
        earlier = earlier_model(keeping, given.get("model"))
        return RunConfig.of({**(inherited_options(earlier) if earlier else {}), **given})
    manifest = _training_manifest(folder)
    with stored.reading_checkpoint(folder):
        asked, resolved = RunConfig(**manifest["training"]["asked"]), RunConfig(**manifest["config"])
    model = own_model(resolved, given.get("model"))
    inherited = asdict(asked) | ({"steps": None} if "epochs" in given else {})
    config = settle(RunConfig.of({**inherited, **given, "model": model}))
    for name in given.keys() - {*_MAY_CHANGE, "model"}:
        if getattr(config, name) not in (getattr(asked, name), getattr(resolved, name)):
            was = named_strategy(asked.strategy).name if name == "strategy" else getattr(resolved, name)
            raise InputError(
                f"The run in {folder} has {flag(name)} {was}, which resuming cannot change. Leave that "
                "option out, or give another --checkpoint."
            )
    return dataclasses.replace(config, **{name: getattr(resolved, name) for name in _PROBED})


def starting_reading(keeping: CheckpointOptions, source: Any, given: dict[str, Any]) -> dict[str, Any]:
    """A resumed run reads its file as before, and so does one that starts from another's weights."""
    folder = keeping.folder if _resumes(keeping) else keeping.start_from and expand_user(keeping.start_from)
    if not folder:
        return given
    with stored.reading_checkpoint(folder):
        trained_on = Provenance.from_dict(stored.read_manifest(folder)["graph"])
    return trained_on.reading_for(source, given)


def earlier_model(keeping: CheckpointOptions, model: Any) -> TrainedModel | None:
    """The one whose weights a run starts from. Once it has a checkpoint, it needs that no more."""
    return None if keeping.start_from is None or _resumes(keeping) else load_model(keeping.start_from, model)


def _resumes(keeping: CheckpointOptions) -> bool:
    found = keeping.folder is not None and stored.holds_checkpoint(keeping.folder)
    if found and not keeping.resume:
        raise InputError(
            f"{keeping.folder} holds a checkpoint already. Add --resume to go on from it, or give another "
            "--checkpoint."
        )
    return found


def _training_manifest(folder: Path) -> dict[str, Any]:
    manifest = stored.read_manifest(folder)
    if "training" not in manifest:
        raise InputError(f"{folder} holds a saved model, but no run to resume. Give another --checkpoint.")
    return manifest


class Checkpointer:
    """Every worker has one, and saves its own state. The first commits them all."""

    def __init__(self, keeping: CheckpointOptions, asked: RunConfig, trainer: Trainer, events: int) -> None:
        """`events` are the graph's, with any that training withholds."""
        assert keeping.folder is not None
        self._keeping, self._folder, self._asked = keeping, keeping.folder, settle(asked)
        self._trainer, self._group = trainer, trainer.group
        self._part = f"state{self._group.rank}"
        self._epoch_steps = trainer.batches_in(trainer.dataset.train)
        self._saving_seconds, self._graph_events, self._later_events = 0.0, events, 0

    def hashing(self) -> Hashing:
        """On disk the features are known by a sample, unless the checkpoint knows them only whole."""
        if self._trainer.config.placement != "disk":
            return "whole"
        with stored.reading_checkpoint(self._folder):
            saved = _training_manifest(self._folder)["graph"] if _resumes(self._keeping) else None
            return "sample" if saved is None or saved.get("sampled_features") else "whole"

    def restore(self, fresh: TrainResult, graph: Provenance) -> TrainResult:
        """Put the trainer where the checkpoint left off, and give the result so far."""
        resumes = _resumes(self._keeping)
        manifest = _training_manifest(self._folder) if resumes else {}
        self._group.require_alike({"the checkpoint": manifest.get("files")})
        if not resumes:
            if self._keeping.resume:
                fresh.warnings.append(
                    f"{self._folder} had no checkpoint, so the run started from its beginning."
                )
            return fresh
        saved, config = read_model(self._folder, manifest), fresh.config
        saved.trained_on.require_same(graph, "A run resumes on its own graph")
        with stored.reading_checkpoint(self._folder):
            training = manifest["training"]
            if "live" in manifest:
                self._later_events = manifest["live"]["events"] - self._graph_events
            state = stored.read_tensors(self._folder, manifest["files"][self._part])
            losses = state["losses"].tolist()
            result = TrainResult.from_dict({**asdict(fresh), **training["result"], "losses": losses})
            result.exact &= fresh.exact  # its precision may have changed, either way
            result.model = dataclasses.replace(saved, config=config, trained_on=graph)
            (self._migrate if manifest["format"] == 1 else self._load)(state, result)
            changed = {name: getattr(self._asked, name) for name in (*_MAY_CHANGE, "model")}
            self._asked = RunConfig(**training["asked"] | changed)
            result.warnings += _rounding_warnings(saved.config, config, training["torch"])
        if config.steps is None and len(result.epochs) != result.position // self._epoch_steps:
            raise InputError(
                f"The run in {self._folder} took --steps, so its epochs have no validation scores. Resume it "
                "with --steps."
            )
        if config.steps is not None and result.epochs:
            raise InputError(
                f"The run in {self._folder} chooses its model by validation, which --steps skips. Raise "
                "--epochs instead."
            )
        if manifest["format"] < stored.FORMAT:  # even if no step is left, its model gains what was not kept
            self.save(result)
        return result

    def next_segment(self, rest: range, ms_per_step: float) -> range:
        """The steps to take before saving again: whole plan buffers, and with no speed yet, one."""
        if self._later_events > 0:
            raise InputError(
                f"The state in {self._folder} has taken later events, which new weights could not go on "
                f"from. Train on the grown graph, with --start-from {self._folder} and another --checkpoint."
            )
        seconds = self._keeping.checkpoint_every
        if seconds is None:
            seconds = max(_DEFAULT_SECONDS, _LEAST_TRAINING_FOR_SAVING * self._saving_seconds)
        steps = 1e3 * seconds / ms_per_step if ms_per_step else 0.0
        buffer_batches = self._trainer.stages.plan_buffers.batches
        plan_buffers = max(1, int(self._group.all_reduce_max(steps) // buffer_batches))
        return range(
            rest.start, min(rest.stop, (rest.start // buffer_batches + plan_buffers) * buffer_batches)
        )

    def save(self, result: TrainResult) -> None:
        start, folder = time.perf_counter(), self._folder
        if not all(weight.isfinite().all() for weight in self._trainer.model.parameters()):
            raise TrainingError(
                f"The model's weights are not finite after step {len(result.losses):,}, so they were not "
                "saved. Lower --learning-rate, or scale the graph's features down."
            )
        state = self._state(result.position) | self._trainer.stages.ownership() | self._generators()
        mine = stored.write_tensors(folder, self._part, state | {"losses": torch.tensor(result.losses)})
        names = [name.item() for name in self._group.all_gather(np.array(mine))]
        if is_main_rank():
            training = {"asked": asdict(self._asked), "result": result.progress(), "torch": _torch_version()}
            manifest = describe_model(result.model, folder) | {"training": training}
            manifest["files"] |= {f"state{rank}": name for rank, name in enumerate(names)}
            stored.commit(folder, manifest)
        self._group.barrier()  # committing deletes what it does not name, such as a next file
        self._saving_seconds = time.perf_counter() - start

    def _state(self, steps: int) -> dict[str, torch.Tensor]:
        """The trainer's own tensors. An epoch's end leaves nothing pending."""
        stages = self._trainer.stages
        return stages.learned_state() | (stages.pending_state() if steps % self._epoch_steps else {})

    def _load(self, state: Mapping[str, torch.Tensor], result: TrainResult) -> None:
        tensors, mine = self._state(result.position), self._trainer.stages.ownership().get("nodes")
        if (
            "memory" in tensors
            and mine is not None
            and self._group.all_reduce_max(not mine.equal(state["nodes"]))
        ):
            state = {**state, "memory": self._take_over(state["nodes"], state["memory"], mine)}
        self._fill(tensors, state)

    def _take_over(self, nodes: torch.Tensor, memory: torch.Tensor, mine: torch.Tensor) -> torch.Tensor:
        """The rows of `mine`, where another version or kind of device shared the nodes out otherwise."""
        saved_nodes, rows = (np.concatenate(self._group.all_gather(part.numpy())) for part in (nodes, memory))
        by_node = rows.reshape(len(saved_nodes), -1, rows.shape[1])
        return torch.from_numpy(by_node[np.argsort(saved_nodes)[mine.numpy()]]).flatten(0, 1)

    def _migrate(self, state: Mapping[str, torch.Tensor], result: TrainResult) -> None:
        trainer, stages = self._trainer, self._trainer.stages
        self._fill(stages.learned_state(), state)
        if format1.scores_are_outdated(trainer):
            format1.move_result(trainer, result, evaluates=trainer.config.steps is None)
        epoch, step = divmod(result.position, self._epoch_steps)
        if step and format1.memory_is_outdated(trainer):
            format1.rebuild_memory(trainer, step, epoch)
            self._fill(stages.learned_state() | stages.pending_gradients(), state)
        else:
            self._load(state, result)

    def _fill(self, tensors: Mapping[str, torch.Tensor], state: Mapping[str, torch.Tensor]) -> None:
        """The given tensors, and torch's generators."""
        for name, tensor in tensors.items():
            if state[name].shape != tensor.shape:
                raise ValueError(f"its {name} is {list(state[name].shape)}, not {list(tensor.shape)}")
            tensor.copy_(state[name])
        if "generator.cpu" in state:
            torch.set_rng_state(state["generator.cpu"])
        if "generator.cuda" in state and self._trainer.device.type == "cuda":
            torch.cuda.set_rng_state(state["generator.cuda"], self._trainer.device)

    def _generators(self) -> dict[str, torch.Tensor]:
        """Only a user's model can draw from torch's."""
        if not is_own_model(self._asked.model):
            return {}
        device = self._trainer.device
        on_gpu = {"generator.cuda": torch.cuda.get_rng_state(device)} if device.type == "cuda" else {}
        return {"generator.cpu": torch.get_rng_state(), **on_gpu}


def _torch_version() -> str:
    return metadata.version("torch")


def _rounding_warnings(before: RunConfig, now: RunConfig, torch_version: str) -> list[str]:
    def shown(config: RunConfig, name: str) -> str:
        return f"{flag(name)} {str(getattr(config, name)).partition(':')[0]}"

    had = [shown(before, name) for name in _ROUNDING if shown(before, name) != shown(now, name)]
    had += [f"torch {torch_version}"] * (torch_version != _torch_version())
    return [f"The run was saved with {', '.join(had)}, so its losses may now differ by rounding."] * bool(had)
