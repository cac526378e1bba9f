import os

import pytest


@pytest.fixture(autouse=True, scope="module")
def no_preemption():
    """Workers inherit this. A Gloo thread that preempts the holder of its lock spins until it is put off."""
    if not hasattr(os, "SCHED_BATCH") or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
