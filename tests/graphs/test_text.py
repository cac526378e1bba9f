"""One graph, saved in many ways, gives the same events; a bad file gets its cause named."""

import gzip
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.graphs.datasets.generate import generate_graph
from engine.graphs.load import load_graph
from engine.graphs.static import StaticGraph

GRAPH = generate_graph(events=200, nodes=20)
EVENTS = list(zip(GRAPH.src.tolist(), GRAPH.dst.tolist(), GRAPH.times.tolist(), strict=True))
START = datetime(2024, 1, 31, 23, 30, tzinfo=UTC)


def saved(form, header="", events=EVENTS):
    lines = [
        form.format(
            s=s,
            d=d,
            t=t,
            row=row,
            weight=row * 7 % 5,
            unix=t + 1_700_000_000,
            date=START + timedelta(seconds=t),
            zoned=(START + timedelta(seconds=t)).astimezone(timezone(timedelta(hours=row % 3))).isoformat(),
        )
        for row, (s, d, t) in enumerate(events)
    ]
    return header + "\n".join(lines) + "\n"


PLAIN = saved("{s},{d},{t}", "src,dst,time\n")
NAMED = saved("é{s},é{d},{t}", "src,dst,time\n")
SPELLINGS = {
    "no header": saved("{s},{d},{t}"),
    "blanks": saved("{s} {d} {t}"),
    "mixed blanks": saved("  {s} \t{d}   {t} "),
    "blanks and tabs": saved("{s} {d}\t1\t{unix}"),
    "tabs": saved("Ann {s}\tAnn {d}\t{t}", "From\tTo\tTime\n"),
    "decimal commas": saved("{s};{d};{t},5", "Source;Target;Timestamp\n"),
    "decimal commas and blanks": saved("{s} {d} {weight},5 {unix},25"),
    "thousands": saved('{s},{d},"{unix:,}"', "src,dst,time\n"),
    "spaced and quoted": saved('"a, {s}", "a, {d}", {t}', "src, dst, time\n"),
    "trailing delimiters": saved("{s},{d},{t},", "src,dst,time\n"),
    "gzip": gzip.compress(PLAIN.encode()),
    "windows": b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
    "old mac": PLAIN.replace("\n", "\r"),
    "utf-16": NAMED.encode("utf-16"),
    "windows-1252": NAMED.encode("cp1252"),
    "decomposed accents": saved("é{s},e\u0301{d},{t}"),
    "titles": "Messages from and to staff\nExported,2024-01-01,\n\n" + PLAIN + ",,\n\n# end\n",
    "header order": saved("{t},{weight},{d},{s}", "TIME,label,ToNodeId,FromNodeId\n"),
    "commented header": saved("{t} {d} {s}", "# A graph\n# time dst src\n"),
    "index column": saved("{row},{s},{d},{t}.0,0,{row}", ",u,i,ts,label,idx\n"),
    "unnamed pandas columns": saved("{row},{s},{d},{t}", ",0,1,2\n"),
    "konect": saved("{s} {d} 1 {unix}", "% asym positive\n% 200 20 20\n"),
    "weight before time": saved("{s},{d},{weight},{t}"),
    "weight after time": saved("{s},{d},{t},{weight}"),
    "time first": saved("{unix} {s} {d}"),
    "small time first": saved("{t} {s} {d}"),
    "time in the middle": saved("{s} {unix} {d}"),
    "quoted date first": saved('"{date:%Y-%m-%d %H:%M:%S}" {s} {d} {weight}'),
    "unquoted date": saved("{s} {d} {date:%Y-%m-%d %H:%M:%S}"),
    "unquoted date under a header": saved("{date:%Y-%m-%d %H:%M:%S} {s} {d}", "time src dst\n"),
    "unquoted AM, PM and zone": saved("{s} {d} {date:%m/%d/%Y %I:%M:%S %p %z}"),
    "bars around commas": saved("Ann {s}, Jr|Ann {d}, Jr|{unix}"),
    "tabs around commas": saved("Ann {s}, Jr\tAnn {d}, Jr\t{date:%Y-%m-%d %H:%M:%S}"),
    "date and clock": saved("{date:%Y-%m-%d,%H:%M:%S},{s},{d}", "date,time,src,dst\n"),
    "zones": saved("{s},{d},{zoned}", "src,dst,created_at\n"),
    "day first": saved("{s},{d},{date:%d/%m/%Y %H:%M:%S}"),
    "month first": saved("{s},{d},{date:%m/%d/%Y %H:%M:%S}"),
    "digit dates": saved("{s},{d},{date:%Y%m%d%H%M%S}"),
    "huge ids": saved("10000000000{s:02} 10000000000{d:02} {t}"),
    "ids beyond 64 bits": saved("99999999999999999999{s} 99999999999999999999{d} {t}"),
    "negative ids": saved("-1{s},-1{d},{t}"),
    "hashtags": saved("#a{s},#a{d},{t}"),
    "float ids": saved("{s},{d}.0,{t}"),
    "savetxt": saved("{s:.18e} {d:.18e} {t:.18e}"),
    "text with line ends": saved('{s},{d},{t},"a,\nb"', "src,dst,time,text\n"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling_does_not_change_the_graph(read, name):
    graph = read(SPELLINGS[name])
    assert (graph.fingerprint, graph.nodes, graph.edge_features.shape) == (GRAPH.fingerprint, 20, (200, 0))


REFUSALS = {
    "empty": ("", "no events"),
    "comments": ("# nothing\n", "no events"),
    "header only": ("src,dst,time\n", "header and no events"),
    "binary": (bytes(range(256)), "binary"),
    "cut gzip": (gzip.compress(PLAIN.encode())[:-20], "cut short"),
    "zip": (b"PK\x03\x04rest", "zip archive"),
    "json": ('{"src": 1, "dst": 2, "time": 3}\n', "JSON"),
    "web page": ("<!DOCTYPE html>\n<p>403 is the code</p>", "web page"),
    "graphml": ('<?xml version="1.0"?>\n<graphml>\n<graph edgedefault="directed">\n', "It is GraphML. Save"),
    "bare graphml": ('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n', "It is GraphML"),
    "gexf": ('<?xml version="1.0"?>\n<gexf version="1.2">\n', "It is GEXF"),
    "xml": ('<?xml version="1.0"?>\n<edges/>\n', "It is XML"),
    "gml": ('Creator "x"\ngraph\n[\n  node\n  [\n    id 0\n', "GML"),
    "pajek": ('*Vertices 2\n1 "a"\n2 "b"\n*Edges\n1 2\n', "Pajek"),
    "dot": ("digraph G {\n1 -> 2;\n}\n", "DOT"),
    "one end": (saved("{s},{t}", "user,time\n"), "an end is missing"),
    "named weight": (saved("{s},{d},{t}", "src,dst,weight\n"), "no time column.*--columns"),
    "unnamed weight": (saved("{s} {d} {weight}"), "like a weight.*--columns"),
    "two times": (saved("{s},{d},{unix},{unix}"), "column 2, column 3.*--columns"),
    "two named times": (saved("{s},{d},{t},{t}", "src,dst,start_time,end_time\n"), "start_time.*end_time"),
    "unclear ends": (saved("{s},{d},{weight},{t}", "a,b,c,time\n"), "source and the destination.*--columns"),
    "ids like times": (
        saved("{t} 17000000{s:02} 17000000{d:02}", events=EVENTS[::2] + EVENTS[::-2]),
        "column 0",
    ),
    "form feed": ("\f", "no events"),
    "row numbers": (saved("{row},{s},{d},{unix}"), "row numbers.*--columns"),
    "short header": (saved("{row},{s},{d},{t}", "src,dst,time\n"), "3 names.*4 values"),
    "long header": (saved("{s} {d} {t}", "src dst time a b\n"), "5 names.*3 values"),
    "ragged": (PLAIN + "\n1,2\n", "2 value.* line 203.*--rows 200"),
    "ragged first line": ("1,2\n" + saved("{s},{d},{t}"), "2 value.* line 1,"),
    "open quote": ('src,dst,time,text\n1,2,3,"a\n2,3,4,b\n3,4,5,c\n', "quote in line 2"),
    "nan time": (PLAIN + "1,2,NaN\n", "line 202, column 'time' holds 'NaN'"),
    "nan first time": ("nan 1 2\n" + saved("{unix} {s} {d}"), "line 1, column 0 holds 'nan'"),
    "infinite time": (PLAIN + "1,2,1e999\n", "not a finite number"),
    "no time": (PLAIN + "1,2,\n", "line 202, column 'time' holds nothing"),
    "second header": (PLAIN + PLAIN, "line 202, column 'time' holds 'time'"),
    "overflowing times": (f"src,dst,time\n1,2,{-(2**63)}\n1,2,{2**63 - 1}\n", "64 bits"),
    "thousands or decimals": ("src;dst;time\n1;2;999\n2;3;1.020\n", "thousands or decimals"),
    "day or month": ("1,2,01/02/2024\n2,3,03/02/2024\n", "day or the month.*YYYY-MM-DD"),
    "bad date": ("1,2,2024-01-01\n2,3,today\n", "line 2.*'today'"),
    "no id": (PLAIN + ",2,9999\n", "line 202, column 'src' holds nothing"),
    "nan id": (PLAIN + "1,NaN,9999\n", "line 202, column 'dst' holds 'NaN'"),
    "spreadsheet error as an id": (PLAIN + "1,#REF!,9999\n", "line 202, column 'dst' holds '#REF!'"),
    "rounded id": (PLAIN + "1.23457E+12,2,9999\n", "all its digits"),
    "endless id": (PLAIN + "1" * 5000 + ".0,2,9999\n", "not a whole number"),
    "fractional id": (PLAIN + "0.5,2,9999\n", "not a whole number"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_bad_file_is_refused_with_its_cause(read, name):
    content, cause = REFUSALS[name]
    with pytest.raises(InputError, match=f"events.csv.*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("A title\n" + PLAIN, "'A title'"),
        (PLAIN + "# 1,2,9999\n", "1 comment"),
        ("src,dst,time\nann,bob,1\nAnn,bob,2\n", "'ann' and 'Ann'"),
        ("src,dst,time\nann,bob,1\nnull,bob,2\n", "'null' in line 3"),
        ("src,dst,time\n1,2,5\n2,3,5\n", "same time"),
    ],
)
def test_doubts_and_omissions_are_warned_of(read, content, warning):
    assert warning in " ".join(read(content).warnings)


def test_file_sorted_by_source_keeps_its_columns(read):
    by_source = sorted(EVENTS, key=lambda event: event[0])
    expected = load_graph(tuple(np.array(by_source).T)).fingerprint
    assert read(saved("{s} {d} {t}", events=by_source)).fingerprint == expected
    assert read(saved("{s} item{d} {weight} {unix}", events=by_source)).times[0] > 1e9


@pytest.mark.parametrize("columns", ["src=b,dst=2,time=C", {"src": "b", "dst": 2, "time": "c"}])
def test_columns_by_name_or_position(read, columns):
    graph = read(saved("{t},{s},{d},{weight}", "c,b,a,w\n"), columns=columns)
    assert graph.fingerprint == GRAPH.fingerprint
    assert not graph.bipartite


def test_the_delimiter_can_be_given(read):
    assert read(saved("a,{s}|a,{d}|{unix:,}"), delimiter="bar").fingerprint == GRAPH.fingerprint


def test_rows_stops_before_a_broken_line(read):
    assert read(PLAIN + "1,2", rows=200).fingerprint == GRAPH.fingerprint
    assert read(PLAIN, rows=50).times.tolist() == GRAPH.times[:50].tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "src"}, "takes the form"),
        ({"columns": "source=0"}, "Unknown role"),
        ({"columns": "src=0,src=1"}, "twice"),
        ({"columns": "src=0,dst=src"}, "two roles"),
        ({"columns": "time=when"}, "'when'.*2: 'time'"),
        ({"columns": "time=3"}, "'3'"),
        ({"rows": 0}, "--rows"),
        ({"bipartite": "no"}, "True or False"),
        ({"colums": "src=0"}, "Did you mean 'columns'"),
        ({"features": "time", "random_edge_features": 2}, "cannot go with"),
    ],
)
def test_bad_options(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(PLAIN, **options)


PIECES = ["1", "2", "07", "-3", "1.5", "1e9", "nan", "a", "é", "src", "dst", "time", "2024-01-02", "1/2/2024"]
PIECES += ["10:30", "1700000000", "", '"', "#", " ", ",", ";", "\t", "feature_0"]


@settings(derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
@given(
    rows=st.integers(1, 5).flatmap(
        lambda width: st.lists(st.lists(st.sampled_from(PIECES), min_size=width, max_size=width), max_size=5)
    ),
    delimiter=st.sampled_from(", ;\t"),
    header=st.sampled_from(["", "src,dst,time\n"]),
)
def test_any_text_gives_a_sound_graph_or_a_message(read, rows, delimiter, header):
    try:
        graph = read(header + "\n".join(delimiter.join(row) for row in rows))
    except InputError:
        return
    if not isinstance(graph, StaticGraph):
        assert np.isfinite(graph.times).all() and (np.diff(graph.times) >= 0).all()
    assert {*graph.src, *graph.dst} == set(range(graph.nodes))
