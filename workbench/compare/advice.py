"""Advice as the app words it: by the sidebar's controls, and for the machine that the app runs on."""

from engine.analysis.timeline.controls import Controls
from engine.analysis.timeline.verdict import Verdict, run_verdict
from engine.instrument import machine
from engine.profile.profile import Profile
from engine.profile.run import Run

LABELS = {
    "batch_size": "Batch size",
    "strategy": "Strategies",
    "depth": "Depths",
    "workers": "Workers",
    "partition": "Partition",
    "device": "Device",
    "placement": "Placement",
    "kernels": "Kernels",
    "replay": "Replay",
    "steps": "Steps",
}


def app_verdict(run: Run, profile: Profile) -> Verdict:
    return run_verdict(run, profile, Controls(machine.gpu_available(), LABELS))
