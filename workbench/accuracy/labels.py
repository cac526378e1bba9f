"""The sidebar's name for each option that has a control, which messages use in place of its flag."""

LABELS = {
    "model": "Models",
    "pair_history": "Pair history",
    "seed": "Seeds",
    "batch_size": "Batch sizes",
    "window": "Window",
    "stride": "Stride",
    "snapshots": "Snapshots a step",
    "horizon": "Horizon",
    "convolve_state": "Convolved state",
    "epochs": "Epochs",
    "patience": "Patience",
    "eval_negatives": "Negatives",
    "strategy": "Strategies",
    "learning_rate": "Learning rates",
    "withhold": "Withheld",
    "split": "Split",
    "device": "Device",
    "precision": "Precision",
}
