import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from engine.kernels.cpu_launch import launch_parallel
from engine.kernels.cpu_threads import parallel
from engine.plan.team import run_in_team, teamwork


@teamwork
def mark(share, shares, out, amount):
    for at in range(share, len(out), shares):
        out[at] += amount


def marks_each_once(shares, rounds=1):
    out = np.zeros(1000, np.int64)
    for amount in range(1, 1 + rounds):
        run_in_team(mark, shares, out, amount)
        assert (out == amount * (amount + 1) // 2).all()


def test_callers_take_turns_and_every_share_has_ended_on_return():
    with ThreadPoolExecutor(4) as callers:
        list(callers.map(marks_each_once, [1, 2, 6, 16], [100] * 4))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely.")
def test_a_fork_starts_a_team_of_its_own():
    marks_each_once(3)
    child = multiprocessing.get_context("fork").Process(target=marks_each_once, args=(3,), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@teamwork
def fail_in_team(share, shares, failing):
    if share == failing:
        raise ValueError


@pytest.mark.parametrize(("shares", "failing"), [(1, 0), (2, 0), (2, 1)])
def test_no_share_fails_in_silence(shares, failing):
    with pytest.raises(RuntimeError, match="share"):
        run_in_team(fail_in_team, shares, failing)
    run_in_team(fail_in_team, shares, -1)


@parallel
def fail_in_last(share, shares):
    if share == shares - 1:
        raise ValueError


def test_nor_does_one_on_computes_threads():
    with pytest.raises(RuntimeError, match="share"):
        launch_parallel(fail_in_last)
