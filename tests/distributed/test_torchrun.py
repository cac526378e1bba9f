import json

import pytest

import engine
from benchmarks.namespaces import CannotMakeNamespaces, two_machines
from tests.training.helpers import assert_exact


@pytest.mark.namespaces
def test_the_same_command_runs_under_torchrun_on_two_machines(tmp_path):
    options = {"dim": 8, "steps": 50, "batch_size": 50, "device": "cpu", "threads": 1}
    given = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    runs = ["--strategy=lookahead", "--depth=2", "--repeats=2"]
    try:
        with two_machines() as machines:
            first, second = machines.torchrun(
                "compare", "hubs", *given, *runs, "--json", f"--out={tmp_path}/p.dgnn"
            )
    except CannotMakeNamespaces as error:
        pytest.skip(str(error))
    assert (first.returncode, second.returncode, second.stdout) == (0, 0, ""), first.stderr + second.stderr
    assert [run["workers"] for run in json.loads(first.stdout)["runs"]] == [2]
    (run,) = engine.load_profile(tmp_path / "p.dgnn").runs
    (alone,) = engine.compare("hubs", strategy="serial", repeats=2, **options).runs
    assert_exact(run.losses, alone.losses)
    assert run.traffic.row_bytes_sent > 0 and set(run.spans["worker"]) == {0, 1}
