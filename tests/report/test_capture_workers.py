"""Shell scripts stand in for the workers."""

from engine.config import PROGRESS_FILE_VARIABLE
from engine.report.capture_workers import run_workers


def test_every_worker_ends_by_itself_and_only_the_first_speaks(tmp_path, monkeypatch):
    monkeypatch.setenv(PROGRESS_FILE_VARIABLE, "progress")
    monkeypatch.chdir(tmp_path)
    script = f'sleep 0.$((3 * RANK)); touch "$RANK of $WORLD_SIZE ${PROGRESS_FILE_VARIABLE}"; echo $RANK >&2'
    assert run_workers(2, ["sh", "-c", script]) == (0, "0\n")
    assert {path.name for path in tmp_path.iterdir()} == {"0 of 2 progress", "1 of 2 "}


def test_a_failure_ends_the_others_and_gives_its_own_message():
    script = 'if [ $RANK = 1 ]; then echo "Error: no" >&2; exit 2; fi; exec sleep 600'
    assert run_workers(3, ["sh", "-c", script]) == (2, "Error: no\n")
