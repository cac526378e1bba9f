"""What each of our words means, for the app, the HTML report and docs/glossary.md."""

from engine.strategies.named import AUTO, STRATEGIES
from engine.strategies.schedules import SCHEDULES
from engine.strategies.stage_words import stage_words
from engine.strategies.strategy import STAGES

TERMS = {
    "95% interval": "The range in which the true value very likely lies, given how much the repeats differ",
    "AP, AUC": "Average precision and area under the ROC curve, of true links against negatives",
    "Baseline": "The run that the others are measured against",
    "Batch": "The consecutive events that one step trains on",
    "Bipartite": "Having two kinds of node, so that no source is also a destination",
    "Candidate": "A destination that a source is scored against: the true one, or a negative",
    "Critical path": "The chain of spans that sets a run's length; shortening any other gains nothing",
    "Degree": "How many edges a node has",
    "Depth": "How many steps are prepared ahead of the one being trained; d=2 is depth 2",
    "Event": "A link from a source to a destination, at a time",
    "Exact": "Training the same model as `serial`, up to rounding",
    "Fingerprint": "A hash that identifies a graph's events",
    "First aggregation": "ÂX, the part of a snapshot model's first layer that has no weights",
    "Forward pass": "The stages update and embed together; a snapshot model does most of it in update",
    "Fused": "Done in one kernel, without intermediate tensors",
    "Gloo, NCCL": "The libraries through which torch's workers talk, on any device and on GPUs",
    "Host, device": "The CPU with its memory; the processor that trains, usually a GPU",
    "Hub": "A node with far more edges than most",
    "Idle": "Time in which a lane has nothing to do, and waits",
    "Job": "A command that the app runs in the background",
    "Kernel": "A compiled function that runs on the GPU or on the CPU's threads",
    "Lane": "A thread, with a stream on a GPU; lanes work at the same time",
    "Launch": "The host's call that asks a GPU to run a kernel, which it then does in its own time",
    "Local batch": "One worker's part of a batch",
    "MIG slice": "A part of a GPU that is set up as a device of its own",
    "MRR": "Mean reciprocal rank: the mean of 1 over a true destination's rank among its negatives",
    "MSE": "Mean squared error, of signals that are standardised on the training part",
    "Negative": "A random destination, which a true one should outscore",
    "Node memory": "Each node's learned state, a vector that sums up its past",
    "NVML, NVRTC, NVTX": "NVIDIA's libraries to read a GPU's counters, compile kernels and mark time ranges",
    "Operator": "One of PyTorch's functions on tensors, such as `aten::mm`",
    "Pipeline": "A strategy that prepares later batches while this one trains",
    "Placement": "Whether node memory and features live on the device or on the host",
    "Plan": "The indices that a batch needs, worked out ahead from the graph and the seed",
    "Plan buffer": "The plans of several consecutive batches, which move to the device together",
    "Process group": "A channel through which all workers exchange tensors",
    "Profile": "The `.dgnn` file in which a result is saved",
    "PyG": "PyTorch Geometric",
    "Rank": "A worker's number, from 0",
    "Range": "A named part of a program, as `record_function` or NVTX marks it",
    "Replay": "Recording steps as a CUDA graph, which then launches without Python",
    "Result": "What a job measured: the timings and timelines of its runs",
    "Root": "A node that a batch needs an embedding for: a source, a destination or a negative",
    "Row": "One node's stored memory, with its last peer's",
    "Run": "One training, with one set of options",
    "Schedule": "How an attention kernel divides a graph's edges among threads",
    "Segment": "The part of an epoch between two checkpoints",
    "Shard": "The rows that one worker owns",
    "Signal": "A value on each node of a snapshot, to be forecast",
    "Snapshot": "The graph during one period",
    "Span": "One stage of one step, drawn as a bar",
    "Speedup": "How many times as fast as the baseline a run is",
    "Stage": "A named part of a step, such as `read` or `backward`",
    "Step": "One update of the weights, made of the stages in turn",
    "Strategy": "A way to order a step's stages: a lane for each, and what each waits for",
    "Stream": "A queue of work on a GPU, which runs in order",
    "Stretch": "The batches that a comparison times",
    "Synchronisation": "A wait of the host for its GPU, as in `loss.item()`; a sync, for short",
    "Task": "What embeddings are used to predict, with its head, loss and metrics",
    "Trace": "A recording of when each part of a program ran",
    "Traced pass": "An extra pass that records each span for the timelines; speeds are timed without it",
    "Verdict": "What bounds a run, and what to try next",
    "Worker": "One process of a distributed run",
}


def define(word: str) -> str:
    """The meaning of a term, or else of a stage, a strategy or a schedule, with no full stop."""
    meanings = {
        **SCHEDULES,
        **{strategy.name: strategy.summary for strategy in (*STRATEGIES.values(), AUTO)},
        **{stage_words(stage).name: stage_words(stage).meaning for stage in STAGES},
        **{name.lower(): meaning for names, meaning in TERMS.items() for name in names.split(", ")},
    }
    return meanings[word.lower()].removesuffix(".")
