"""Odd paths and numbers get a message, and never a traceback."""

import os
from pathlib import Path

import pytest

from engine.config import CheckpointOptions, RunConfig
from engine.errors import InputError
from engine.util.files import check_writable, replacing


def test_an_output_never_takes_the_place_of_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="a pipe or a device"), replacing(pipe) as scratch:
        scratch.touch()
    assert pipe.is_fifo()


def test_an_output_that_cannot_be_looked_at_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        check_writable(tmp_path / ("x" * 300) / "out.csv")


def test_an_unknown_users_folder_is_taken_as_it_is_spelt():
    assert CheckpointOptions(checkpoint="~no-such-user/run").folder == Path("~no-such-user/run")


@pytest.mark.parametrize("name", ["seed", "dropout"])
def test_a_number_beyond_any_float_is_out_of_range(name):
    with pytest.raises(InputError, match=f"--{name} must be"):
        RunConfig.of({name: 10**400})
