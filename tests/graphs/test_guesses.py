"""A guess stands only if no other reading fits. Otherwise the reader asks, and the answer is obeyed."""

from pathlib import Path

import pandas as pd
import pytest

from engine.errors import InputError
from engine.graphs.load import load_graph
from engine.graphs.questions import AmbiguityError
from engine.graphs.static import StaticGraph
from engine.util.options import flag
from tests.graphs.saving import small_blocks

INPUTS = Path(__file__).parent / "inputs"


def text_of(name):
    return (INPUTS / name).read_text()


def rows_of(name):
    return text_of(name).partition("\n")[2]


def asked(read, text, option, **options):
    with pytest.raises(AmbiguityError, match=flag(option)) as raised:
        read(text, **options)
    assert raised.value.option == option
    return raised.value


def labelled(column, labels, order=None):
    """Row i has source i and label i. `order` rearranges the rows."""
    return f"src,dst,{column}\n" + "".join(f"{i},99,{labels[i]}\n" for i in order or range(len(labels)))


def sources(graph):
    return graph.node_ids[graph.src].tolist()


def days(graph):
    return pd.to_datetime(graph.times, unit="s").strftime("%Y-%m-%d %H:%M").tolist()


@pytest.mark.parametrize("ends", ["userid,itemid", "USERID,ITEMID", "customerid,productid", "uid,iid"])
def test_names_that_are_joined_to_id_are_two_kinds(read, ends):
    assert read(f"{ends},timestamp\n" + rows_of("joined_id_names.csv")).nodes == 6


@pytest.mark.parametrize("header", ["doctor_id,drug_id,time", "u,i,ts", "doctor,drug"])
def test_numbers_under_unknown_names_could_be_one_kind_or_two(read, header):
    text = header + "".join(f"\n{row}" + ",5" * (header.count(",") - 1) for row in ("1,2", "2,1"))
    asked(read, text, "bipartite")
    assert [read(text, bipartite=answer).nodes for answer in (True, False)] == [4, 2]
    assert read(text.replace("1", "ann").replace("2", "bob"), header=True).nodes == 2


LABELS = [
    ["11.2020", "12.2020", "01.2021", "02.2021"],
    ["11.202", "12.202", "1.2021", "2.2021"],
    ["112020", "122020", "012021", "022021"],
    ["112020", "122020", "12021", "22021"],
    ["2020.9", "2020.10", "2020.11", "2021.1"],
    ["2020.9", "2020.13", "2020.50", "2021.1"],
    ["Nov-20", "Dec-20", "Jan-21", "Feb-21"],
    ["11/20", "12/20", "01/21", "02/21"],
    ["Q3 20", "Q4 20", "Q1 21", "Q2 21"],
    ["Spring 2020", "Summer 2020", "Autumn 2020", "Spring 2021"],
    ["Oct", "Nov", "Dec", "Jan", "Feb"],
    ["Mon", "Tue", "Wed", "Thu", "Fri"],
    ["day -2", "day -1", "day 0", "day 1"],
    ["t-4", "t-3", "t-2", "t-1"],
    ["4 weeks ago", "3 weeks ago", "2 weeks ago", "1 weeks ago"],
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: labels[2])
def test_labels_keep_the_order_of_a_grouped_file_and_are_otherwise_asked_about(read, labels):
    places = list(range(len(labels)))
    graph = read(labelled("period", labels))
    assert (sources(graph), graph.snapshots) == (places, len(labels))

    mixed = labelled("period", labels, [2, *reversed(places)])
    with pytest.raises(AmbiguityError, match=r"--(snapshot|date)-order"):
        read(mixed)
    assert sources(read(mixed, snapshot_order=",".join(labels))) == sorted([2, *places])


@pytest.mark.parametrize(
    "labels", [["Q3", "Q4", "Q1", "Q2"], ["11", "12", "1", "2"], ["Apr", "Aug", "Dec", "Feb"]]
)
def test_labels_that_start_again_or_were_sorted_as_text_are_asked_about(read, labels):
    text = labelled("period", labels)
    assert asked(read, text, "snapshot_order").choices == tuple(labels)
    assert sources(read(text, snapshot_order="listed")) == [0, 1, 2, 3]
    assert sources(read(text, snapshot_order=labels[::-1])) == [3, 2, 1, 0]
    assert f"leaves out '{labels[0]}'" in str(asked(read, text, "snapshot_order", snapshot_order=labels[1:]))


NEW_YEAR = ["2023-12-30 00:00", "2023-12-31 00:00", "2024-01-01 00:00", "2024-01-02 00:00"]
WINTER = ["2020-10-01 00:00", "2020-11-01 00:00", "2021-01-01 00:00", "2021-02-01 00:00"]


@pytest.mark.parametrize(
    ("times", "order", "expected"),
    [
        (["30122023", "31122023", "01012024", "02012024"], "day-first", NEW_YEAR),
        (["30122023.0", "31122023.0", "1012024.0", "2012024.0"], "day-first", NEW_YEAR),
        (["12302023", "12312023", "01012024", "01022024"], "month-first", NEW_YEAR),
        (["301223", "311223", "010124", "020124"], "day-first", NEW_YEAR),
        (["301220230000", "311220230000", "010120240000", "020120240000"], "day-first", NEW_YEAR),
        (["10.2020", "11.2020", "01.2021", "02.2021"], "month-first", WINTER),
        (["10.20", "11.20", "01.21", "02.21"], "month-first", WINTER),
        (["1020", "1120", "0121", "0221"], "month-first", WINTER),
        (["102020", "112020", "012021", "022021"], "month-first", WINTER),
    ],
)
def test_dates_in_digits_never_reorder_a_file_on_a_guess(read, times, order, expected):
    assert days(read(labelled("date", times))) == expected
    mixed = labelled("date", times, [1, 3, 0, 2])
    assert {order, "none"} <= set(asked(read, mixed, "date_order").choices)
    assert days(read(mixed, date_order=order)) == expected
    assert read(mixed, date_order="none").times.tolist() == sorted(map(float, times))


@pytest.mark.parametrize(
    "times",
    ["3012 3112 0101 0201", "3012 3112 101 201", "1230 1231 0101", "30.12 31.12 01.01", "3001 3101 0102"],
)
def test_dates_with_no_year_are_not_sorted_as_numbers(read, times):
    text = labelled("date", times.split())
    for options in ({}, {"date_order": "day-first"}):
        assert "no year" in str(asked(read, text, "date_order", **options))
    assert read(text, date_order="none").times.tolist() == sorted(map(float, times.split()))


def test_a_year_and_month_keep_their_spelling_in_a_long_file(read):
    with small_blocks(1000):
        graph = read(labelled("date", ["2020.9"] * 200 + ["2020.10"] * 200))
    assert (days(graph)[0], days(graph)[-1]) == ("2020-09-01 00:00", "2020-10-01 00:00")


def test_a_bad_date_among_digits_is_named(read):
    with pytest.raises(InputError, match=r"line 22.*'32122023'.*not a day-first date"):
        read(labelled("date", ["30122023"] * 20 + ["32122023"]), date_order="day-first")


def test_the_files_with_dates_in_digits_keep_their_order():
    assert days(load_graph(INPUTS / "digit_dates.csv"))[0] == "2023-12-30 00:00"
    assert load_graph(INPUTS / "month_dot_year.csv").bounds[:, 1].tolist() == [1, 3, 6, 10, 15]


def test_a_year_a_month_and_a_day_make_one_date(read):
    graph = load_graph(INPUTS / "split_date.csv")
    assert sources(graph) == [f"a{year}_{month}" for year in (2020, 2021) for month in (1, 6, 12)]
    assert days(graph)[1] == "2020-06-01 00:00"
    assert set(load_graph(INPUTS / "split_date.csv", columns="time=year").times) == {2020, 2021}
    with pytest.raises(InputError, match=r"line 8.*makes no date"):
        read(text_of("split_date.csv") + "a,b,2021,2,30\n")


@pytest.mark.parametrize(
    ("header", "times", "joined"),
    [
        ("day,time", ["1,900", "1,1700", "2,800"], "day+time"),
        ("time,day", ["9:00,1", "17:00,1", "8:00,2"], "day+time"),
        ("time,date", ["9:00 AM,2024-01-01", "5:00 PM,2024-01-01", "8:00 AM,2024-01-02"], "date+time"),
        ("date,hour", ["2024-01-01,9", "2024-01-01,17", "2024-01-02,8"], "date+hour"),
        ("yr,qtr", ["2020,3", "2020,4", "2021,1"], "yr+qtr"),
        ("year,month,day,time", ["2020,1,9,9:00", "2020,1,9,17:00", "2020,2,1,8:00"], "year+month+day+time"),
    ],
)
def test_other_parts_of_a_time_are_joined_when_asked(read, header, times, joined):
    text = labelled(header, times, [2, 1, 0])
    assert asked(read, text, "columns").choices == (joined,)
    assert sources(read(text, columns=f"time={joined}")) == [0, 1, 2]


def test_periods_may_start_again_in_each_year(read):
    text = labelled("year,period", ["2020,1", "2020,2", "2021,1"], [2, 1, 0])
    assert asked(read, text, "columns").choices == ("year+period",)
    graph = read(text, columns="snapshot=year+period")
    assert (sources(graph), graph.snapshots) == ([0, 1, 2], 3)


@pytest.mark.parametrize("time", ["1700000000", "2024-01-01 09:30"])
def test_a_whole_time_needs_none_of_its_parts(read, time):
    assert read(f"src,dst,timestamp,year,month,hour\n1,2,{time},2024,1,9\n").events == 1


@pytest.mark.parametrize("numbered", [False, True])
def test_a_relation_is_not_taken_for_a_node(read, numbered):
    text = text_of("quadruples.tsv")
    if numbered:
        frame = pd.read_csv(INPUTS / "quadruples.tsv", sep="\t", header=None)
        text = frame.assign(code=frame[1].factorize()[0])[[0, "code", 2, 3]].to_csv(header=False, index=False)
        text = text.replace("Land ", "")
    asked(read, text, "columns")
    graph = read(text, columns="src=0,dst=2")
    assert (graph.nodes, graph.events) == (20, 60)


@pytest.mark.parametrize("spell", [str, lambda text: text.replace(",", "\t")])
@pytest.mark.parametrize("part", [text_of, rows_of])
@pytest.mark.parametrize(
    ("name", "nodes", "edges"), [("names_with_spaces.csv", 27, 30), ("numbered_names.csv", 19, 40)]
)
def test_blanks_within_names_separate_nothing(read, name, nodes, edges, part, spell):
    graph = read(spell(part(name)))
    assert (type(graph), graph.nodes, graph.edges) == (StaticGraph, nodes, edges)


@pytest.mark.parametrize("columns", [None, "src=Source,dst=Target"])
def test_an_export_from_gephi_is_static(columns):
    graph = load_graph(INPUTS / "gephi_export.csv", columns=columns)
    assert (type(graph), graph.nodes, graph.edges) == (StaticGraph, 18, 30)


def test_a_column_that_never_changes_is_not_the_time(read):
    graph = load_graph(INPUTS / "constant_column.txt")
    assert (graph.nodes, graph.events, graph.times[0]) == (19, 30, 20150)
    assert read("1 2 1\n3 1 1\n2 3 1\n").edges == 3


def test_distances_are_not_taken_for_times(read):
    text = text_of("distances.csv")
    for columns in (None, "src=0,dst=1"):
        assert "weight=… or time=none" in str(asked(read, text, "columns", columns=columns))
    graph = read(text, columns="weight=2")
    assert (graph.nodes, graph.edges, graph.weights[1]) == (6, 36, pytest.approx(7003.6))
    assert read(text, columns="time=none").fingerprint == graph.fingerprint
    assert read(text, columns="time=2").events == 36
    assert read("src,dst,time\n1,2,3\n", columns="time=none").edges == 1


@pytest.mark.parametrize("header", ["period,store,sales\n", ""])
def test_measurements_are_not_taken_for_nodes(read, header):
    assert "measurements" in str(asked(read, header + rows_of("sensor_flows.csv"), "columns"))


@pytest.mark.parametrize(
    "text",
    [
        "person,friend\nann,bob\n",
        "0,1,2\n5,6,7\n",
        "0;1;2\n1;6;7\n",
        "0,1\n5,6\n",
        "0,1\n1,bob\n",
        "0 1 2\n0 1 1700000000\n",
    ],
)
def test_a_first_row_that_could_be_either_is_asked_about(read, text):
    asked(read, text, "header")
    assert [len(read(text, header=answer).src) for answer in (True, False)] == [1, 2]


def test_a_list_may_start_with_the_edge_from_0_to_1(read):
    assert (read("0,1\n1,2\n").edges, read("0 1 2\n1 2 3\n").events) == (2, 2)


def test_two_delimiters_that_both_fit_are_asked_about(read):
    text = "ann bob 12,5\nbob cy 13,5\n"
    assert asked(read, text, "delimiter").choices == ("comma", "blank")
    assert read(text, delimiter="blank").times.tolist() == [12.5, 13.5]
