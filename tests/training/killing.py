"""Kills a run that saves checkpoints and profiles, again and again. Forking spares torch's import."""

import json
import os
import random
import signal
import sys
import time
from pathlib import Path

import engine
from engine.training.checkpoint.folder import holds_checkpoint, read_manifest, read_tensors
from tests.profiles import made_up_profile
from tests.training.helpers import SMALL, random_graph

KILLS = 20


def main(folder):
    graph, profile, run = random_graph(events=500, nodes=40), made_up_profile(steps=2), folder / "run"
    options = {**SMALL, "strategy": "stale", "checkpoint": run, "checkpoint_every": 0, "resume": True}
    engine.train(graph, **options | {"checkpoint": folder / "warm-up", "epochs": 1})
    start = time.perf_counter()
    engine.train(graph, **options | {"checkpoint": folder / "timed", "epochs": 1})
    epoch_seconds, chance, steps, opened = time.perf_counter() - start, random.Random(0), [], 0
    profile.save(folder / "profile.dgnn")  # so that every kill must leave one, old or new
    for _ in range(KILLS):
        started, says_started = os.pipe()
        if not (child := os.fork()):

            def progress(fraction, message, says_started=says_started):
                if message.startswith("Epoch"):
                    os.write(says_started, b".")
                    if chance.random() < 0.1:
                        profile.save(folder / "profile.dgnn")

            engine.train(graph, epochs=1000, progress=progress, **options)
        os.close(says_started)
        assert os.read(started, 1)
        time.sleep(chance.random() * epoch_seconds)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(started)
        opened += len([engine.load_profile(path) for path in folder.glob("*.dgnn")])
        states = {path.name: read_tensors(run, path.name) for path in run.glob("*.safetensors")}
        saved = holds_checkpoint(run) and len(states[read_manifest(run)["files"]["state0"]]["losses"])
        steps.append(int(saved))
    epochs = steps[-1] // 18 + 2
    resumed = engine.train(graph, epochs=epochs, **options)
    whole = engine.train(graph, epochs=epochs, strategy="stale", **SMALL)
    ends = {"resumed": [resumed.losses, resumed.test_ap], "whole": [whole.losses, whole.test_ap]}
    print(json.dumps({"steps_at_kills": steps, "profiles_opened": opened, **ends}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
