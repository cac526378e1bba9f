"""Tells when a program has taken a step."""

import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from .frames import walk_stack
from .hooks import Hooks

_PATIENCE = 12
"""An optimiser that takes this many steps to none of the leader's has replaced it. A GAN's critic takes 5."""


class StepCounter:
    """Of several optimisers, one leads: the last to appear in the warm-up, since it ends the loop's turn."""

    def __init__(
        self,
        hooks: Hooks,
        guard: Callable[[Callable[..., None]], Callable[..., None]],
        on_step: Callable[[], None],
        on_new_loop: Callable[[], None],
    ) -> None:
        self.is_warming_up = True
        self._on_step, self._on_new_loop = on_step, on_new_loop
        self._leader: Callable[[], object] = lambda: None
        self._since_leader: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._in_graphs: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
        self._captured: list[Any] = []
        # Not among `hooks`, which are closed as the last step ends, while torch is iterating over its own.
        self.handle = register_optimizer_step_post_hook(torch._disable_dynamo(guard(self._after_optimiser)))
        # A step in a CUDA graph runs no Python but the graph's `replay`.
        hooks.surround(torch.cuda.CUDAGraph, "capture_end", after=guard(self._after_capture))
        hooks.surround(torch.cuda.CUDAGraph, "replay", after=guard(self._after_replay))

    def _after_optimiser(self, optimiser: Any, *_: Any) -> None:
        if _is_nested():
            return
        if is_capturing():
            self._captured.append(optimiser)
        else:
            self._count(optimiser)

    def _after_capture(self, graph: Any) -> None:
        if self._captured:
            self._in_graphs[graph], self._captured = self._captured, []
            self._on_new_loop()

    def _after_replay(self, graph: Any) -> None:
        for optimiser in self._in_graphs.get(graph, ()):
            self._count(optimiser)

    def _count(self, optimiser: Any) -> None:
        leader, is_new = self._leader(), optimiser not in self._since_leader
        self._since_leader[optimiser] = self._since_leader.get(optimiser, 0) + 1
        if leader is not None and optimiser is not leader:
            if is_new and self.is_warming_up:
                self._leader = weakref.ref(optimiser)
                return
            if self._since_leader[optimiser] < _PATIENCE:
                return
            self._on_new_loop()
        self._leader = weakref.ref(optimiser)
        for each in list(self._since_leader):
            self._since_leader[each] = 0
        self._on_step()


def is_capturing() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def has_optimiser(kind: type = torch.optim.Optimizer) -> bool:
    """Whether one has been made, which wraps its class's `step`."""
    return hasattr(getattr(kind, "step", None), "hooked") or any(map(has_optimiser, kind.__subclasses__()))


def _is_nested() -> bool:
    """In another optimiser's step, or in a backward pass, where the profiler can neither start nor stop."""
    codes = (frame.f_code for frame in walk_stack(sys._getframe()))
    steps = sum(code.co_name == "wrapper" and "profile_name" in code.co_varnames for code in codes)
    return steps > 1 or torch._C._current_graph_task_id() != -1
