"""Helpers that tests import."""

import io
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

from engine.cli.main import main

ROOT = Path(__file__).resolve().parent.parent
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def gpu_present():
    import torch

    return torch.cuda.is_available()


def dgnn(*arguments, **options):
    """Run the command, and return what `subprocess.run` would.

    Importing torch takes seconds, so it gets a process of its own only if `options` describe one.
    """
    command = ["dgnn", *map(str, arguments)]
    if options:
        command[:1] = sys.executable, "-m", "engine"
        return subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT, **options})
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # as a new process has them
            stack.callback(signal.signal, number, signal.signal(number, signal.SIG_DFL))
        stack.enter_context(patch.object(sys, "argv", command))
        stack.enter_context(chdir(ROOT))
        stdout = stack.enter_context(redirect_stdout(io.StringIO()))
        stderr = stack.enter_context(redirect_stderr(io.StringIO()))
        ended = stack.enter_context(pytest.raises(SystemExit))
        main()
    return subprocess.CompletedProcess(command, ended.value.code or 0, stdout.getvalue(), stderr.getvalue())
