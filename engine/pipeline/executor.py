"""Runs any strategy: a host thread for each lane and, on a GPU, a stream too."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass

import torch

from engine.instrument.ranges import REPLAY, is_under_nsys, name_thread, stage_range
from engine.kernels.streams import lane_stream
from engine.pipeline.event_table import EventTable
from engine.pipeline.replay import GraphBackend, Replayer
from engine.pipeline.tracer import Tracer
from engine.pipeline.work import Work
from engine.strategies.strategy import DISK, Strategy, parse_chunk
from engine.strategies.unroll import Task, unroll
from engine.util.openmp import start_no_team


@dataclass(frozen=True, kw_only=True)
class Pass:
    """One run of the pipeline over some batches. It starts empty and drains at the end."""

    work: Work
    batches: int
    replay: bool
    tracer: Tracer | None = None
    label_from: int | None = None
    """The number that NVTX gives the first batch. With none, the pass fires no ranges."""
    on_progress: Callable[[int], None] | None = None
    """Told how many batches have been issued."""
    on_failure: Callable[[BaseException], None] | None = None
    """Told at once when a lane fails, for lanes that wait on something which the executor cannot end."""
    guard_replay: Callable[[], AbstractContextManager[None]] = nullcontext


class Executor:
    def __init__(
        self,
        strategy: Strategy,
        device: torch.device,
        buffer_batches: int,
        backend: GraphBackend | None = None,
    ) -> None:
        self._strategy, self._device, self._buffer_batches = strategy, device, buffer_batches
        self._compute_lane = strategy.lanes["update"]
        self._replayer = Replayer(strategy, device, buffer_batches, backend) if backend else None

    @property
    def capture_seconds(self) -> float:
        return self._replayer.capture_seconds if self._replayer else 0.0

    def tasks(self, job: Pass) -> Iterator[Task]:
        """Every task of a pass, with the tasks that it really waits for. A graph's launch is not one."""
        for task in self._unroll(job.batches):
            if job.replay and task.stage == "plan":
                # It waits for a graph, in which compute trails the plan buffer.
                task = task._replace(
                    waits=tuple((stage, at - self._strategy.depth) for stage, at in task.waits)
                )
            if DISK not in job.work.stages:
                yield task
            elif task.stage == "plan":  # one thread does both, in turn
                yield task._replace(waits=(*task.waits, (DISK, task.batches.start - 1)))
                yield Task(DISK, task.batches, DISK, (("plan", task.batches.start),))
            else:
                yield task._replace(
                    waits=tuple((DISK if stage == "plan" else stage, at) for stage, at in task.waits)
                )
        if self._strategy.late_gradients:  # the caller takes the last step, once the lanes have ended
            yield Task(
                "step", range(job.batches, job.batches + 1), self._compute_lane, (("sync", job.batches - 1),)
            )

    def run(self, job: Pass) -> None:
        """Return when every stage has ended, on the device too. The first lane to fail stops the rest."""
        # No lane leads another by more than the two plan buffers.
        table = EventTable([*self._strategy.lanes, REPLAY], kept_batches=2 * self._buffer_batches + 2)
        lanes = {self._strategy.lanes["plan"]} if job.replay else set(self._strategy.lanes.values())
        threads = [
            threading.Thread(target=self._run_lane, args=(job, table, lane), name=f"dgnn {lane}", daemon=True)
            for lane in sorted(lanes - {self._compute_lane})
        ]
        self._synchronise()
        try:
            for thread in threads:
                thread.start()
            # Compute stays on the caller's thread, whose OpenMP team is already running.
            self._run_lane(job, table, self._compute_lane)
            for thread in threads:
                thread.join()
        except BaseException as error:  # an interrupt, while starting or joining
            table.fail(error)
        self._synchronise()
        if table.failure is not None:
            raise table.failure

    def _unroll(self, batches: int, lane: str | None = None) -> Iterator[Task]:
        return unroll(self._strategy, batches, self._buffer_batches, lane)

    def _synchronise(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)

    def _run_lane(self, job: Pass, table: EventTable, lane: str) -> None:
        try:
            with ExitStack() as context:
                if lane != self._compute_lane and is_under_nsys():  # it would delay the first plan
                    name_thread(lane)
                if lane != self._compute_lane and self._device.type == "cpu":
                    torch.get_num_threads()  # or torch's first operator here would set its own count
                    start_no_team()
                stream = lane_stream(self._device, lane) if self._device.type == "cuda" else None
                if stream is not None:
                    context.enter_context(torch.cuda.device(self._device))
                    context.enter_context(torch.cuda.stream(stream))
                # Otherwise backward launches from autograd's thread, outside its NVTX range.
                context.enter_context(torch.autograd.set_multithreading_enabled(False))
                for task in (self._replayed if job.replay else self._unroll)(job.batches, lane):
                    if job.replay and task.stage == "plan" and task.batches.start:
                        table.wait(REPLAY, 0)  # or its Python would delay a launch that nothing hides
                    self._wait(table, task, stream)
                    self._do(job, task)
                    if task.stage == "plan":
                        self._do(job, task._replace(stage=DISK))
                    table.post(task.stage, task.batches, None if stream is None else stream.record_event())
                    if job.on_progress and task.stage in ("step", REPLAY):
                        job.on_progress(task.batches.stop)
        except BaseException as error:
            if job.on_failure and table.failure is None:
                job.on_failure(error)
            table.fail(error)

    def _replayed(self, batches: int, lane: str) -> Iterator[Task]:
        """A lane's tasks when one CUDA graph stands for all that a plan buffer's batches do after `plan`."""
        for task in self._unroll(batches, self._strategy.lanes["plan"]):
            if task.stage != "plan":
                continue
            if task.lane == lane:
                yield task._replace(waits=tuple((REPLAY, batch) for _, batch in task.waits))
            if lane == self._compute_lane:
                yield Task(REPLAY, task.batches, lane, (("plan", task.batches.start),))

    def _wait(self, table: EventTable, task: Task, stream: torch.cuda.Stream | None) -> None:
        for stage, batch in task.waits:
            event = table.wait(stage, batch)
            if event is None or stream is None:
                continue
            if task.stage == "plan":  # it runs on the host
                event.synchronize()
            elif self._strategy.lanes[stage] != task.lane:
                stream.wait_event(event)

    def _do(self, job: Pass, task: Task) -> None:
        stage, batch = task.stage, task.batches.start
        if stage != REPLAY and stage not in job.work.stages:
            return
        labelled: AbstractContextManager[object] = nullcontext()
        if job.label_from is not None:
            labelled = stage_range(parse_chunk(stage)[0], job.label_from + batch)
        with labelled:
            if stage == REPLAY:
                assert self._replayer is not None
                stamps = job.tracer.stamps if job.tracer else None
                with job.guard_replay():
                    self._replayer.replay(job.work, task.batches, job.batches, stamps)
                return
            with job.tracer.around(stage, batch) if job.tracer else nullcontext():
                if stage == "plan":
                    job.work.plan(task.batches)
                elif stage == DISK:
                    job.work.read_disk()
                else:
                    job.work.run(stage, batch)
