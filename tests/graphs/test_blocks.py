"""A large file is read a block at a time, and what its later blocks hold still counts."""

import gzip

import numpy as np
import pytest

from engine.errors import InputError
from tests.graphs.saving import small_blocks

HEADER = "src,dst,time,amount\n"
ROWS = "".join(f"{row % 7},n{row % 5},{row}.5,{row}.25\n" for row in range(400))


@pytest.fixture(autouse=True)
def in_blocks():
    with small_blocks(600):
        yield


@pytest.mark.parametrize("late", ["03", "0x3", "-0", "x", "9" * 20, str(2**40)])
def test_a_late_id_keeps_its_spelling(read, late):
    graph = read(f"{HEADER}{ROWS}{late},n0,400,1\n")
    assert (graph.nodes, str(graph.node_ids[-1])) == (13, late)


@pytest.mark.parametrize("low", [-(2**31) - 2, 2**32 - 2, 10**17])
def test_close_ids_of_any_size(read, low):
    graph = read("src,dst,time\n" + "".join(f"{low + row % 4},{low},{row}\n" for row in range(400)))
    assert graph.node_ids.tolist() == [low, low + 1, low + 2, low + 3]


def test_a_late_number_may_be_spelt_another_way(read):
    graph = read(f'{HEADER}{ROWS}1,n0," 400.5",+7\n', features="amount")
    assert graph.times.tolist() == [row + 0.5 for row in range(401)]


def test_a_name_is_one_node_in_either_encoding(read):
    graph = read(f"{HEADER}é,n0,0,1\n{ROWS}".encode() + "é,n0,400,1\n".encode("cp1252"))
    assert (graph.nodes, graph.src[-1], graph.node_ids[0]) == (13, 0, "é")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,n0,400\n", "3 value.* line 406,.*--rows 401"),
        ("1,n0,soon,1\n", "line 406, column 'time' holds 'soon'"),
        ("1,,400,1\n", "line 406, column 'dst' holds nothing"),
        ('1,n0,400,"1\n', "quote in line 406"),
        ('1,n0,400,"1\n2,n1,401,"1\n', "quote in line 406"),
    ],
)
def test_a_late_fault_is_found_on_its_line(read, line, cause):
    with pytest.raises(InputError, match=cause):
        read(f'{HEADER}1,n0,0,"two\nlines"\n\n# a comment\n{ROWS}{line}{ROWS}')


def test_a_quote_within_a_value_opens_nothing(read):
    assert read(f'{HEADER}1,n0,0,5" disk\n{ROWS}').events == 401


def test_a_long_text_with_line_ends_is_one_value(read):
    with small_blocks(100_000):
        assert read(f'{HEADER}{ROWS}1,n0,400,"' + "line\n" * 40_000 + '"\n').events == 401


def test_rows_leaves_the_rest_of_the_file_unread(read):
    cut_short = gzip.compress((HEADER + ROWS * 10).encode())[:-20]
    graph = read(cut_short, rows=300)
    assert (graph.events, graph.warnings) == (300, ("Only the first 300 rows are used.",))
    with pytest.raises(InputError, match="cut short"):
        read(cut_short)


def test_rows_still_checks_the_length_of_a_matrix(read):
    assert read(HEADER + ROWS, rows=3, edge_features=np.arange(401)).edge_features.tolist() == [[1], [2], [3]]
    with pytest.raises(InputError, match="399 rows, but the graph has 400"):
        read(HEADER + ROWS, rows=3, edge_features=np.arange(399))


def test_wide_features_follow_their_events(read):
    matrix = np.random.default_rng(0).standard_normal((300, 40), np.float32)
    rows = "".join(f"1,2,{-row},0,{','.join(map(str, values))}\n" for row, values in enumerate(matrix))
    graph = read("user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n" + rows)
    np.testing.assert_array_equal(graph.edge_features, matrix[::-1], strict=True)


def test_long_names_that_start_alike_stay_apart(read):
    stem = "n" * 300
    rows = "".join(f"{stem}{row % 7},{stem}{row % 11},{row}\n" for row in range(100))
    assert read("src,dst,time\n" + rows).node_ids.tolist() == [f"{stem}{node}" for node in range(11)]
