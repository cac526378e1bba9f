import gzip
import random

import pytest

from engine.analysis.graph import outline
from engine.analysis.graph.outline import file_outline, guessed_outline, sample_outline, sequence_size


def edge_list(third, rows):
    draw = random.Random(0).randrange
    lines = (f"{draw(100, 999)},{draw(100, 999)},{1000 + row * 50 // rows}\n" for row in range(rows))
    return f"src,dst,{third}\n{''.join(lines)}".encode()


def test_a_file_is_told_by_its_columns_and_read_again_when_it_changes(tmp_path):
    path = tmp_path / "graph.csv"
    path.write_bytes(edge_list("snapshot", 500))
    assert file_outline(path, {}).is_sequence
    assert sequence_size(file_outline(path, {}), None, None) == (50, 10)
    path.write_bytes(edge_list("time", 400))
    assert (file_outline(path, {}).is_sequence, file_outline(path, {}).events) == (False, 400)
    assert file_outline(path, {"columns": "snapshot=time"}).is_sequence


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_long_file_is_judged_by_its_head(tmp_path, monkeypatch, packed):
    monkeypatch.setattr(outline, "HEAD_BYTES", 400_000)
    path = tmp_path / "graph.csv"
    path.write_bytes(packed(edge_list("snapshot", 100_000) + b"a broken line\n"))
    found = file_outline(path, {})
    assert (found.is_sequence, found.read) == (True, None)
    assert found.events == pytest.approx(100_000, rel=0.4)


@pytest.mark.parametrize(("name", "is_sequence"), [("a.csv.gz", False), ("a.json.gz", True)])
def test_a_file_that_cannot_be_read_is_judged_by_its_name(tmp_path, name, is_sequence):
    (tmp_path / name).write_bytes(gzip.compress(b"x" * 1000)[:-9])
    assert file_outline(tmp_path / name, {}).is_sequence == is_sequence


@pytest.mark.parametrize("lengths", [(None, None), ("2000", None), (None, "100"), ("1000", "100")])
def test_a_guessed_cut_is_near_the_real_one(lengths):
    real = sample_outline("communities")
    guess = sequence_size(guessed_outline(real.events), *lengths)
    assert guess == pytest.approx(sequence_size(real, *lengths), rel=0.1)
