"""One awkward name, in every place where a profile holds text, through every page and every export."""

import csv
import dataclasses
import io
import json
import re
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest
import streamlit

import engine
from engine.profile.run import Machine, table
from engine.profile.trace_profile import KERNEL_COLUMNS
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_worker_profile
from tests.traces import made_up_trace, save_mock_trace
from tests.workbench.helpers import open_alone, rerun
from workbench.runs import store
from workbench.store import library
from workbench.store.commands import run_command
from workbench.store.own_graphs import add_path

NAME = "=1+1 ![i](x) <img src=x></script> $(a) $\\b$ \"c'; --%{d}\x1b\n../图"
NOT_UTF8 = b"\xe9".decode(errors="surrogateescape")
# Text that Streamlit shows as it is. Any other string of an element may be read as Markdown.
PLAIN = {"code", "dataframe", "selectbox", "multiselect", "text_area", "text_input"}


def with_name(profile):
    machine = Machine(NAME, 2, NAME, NAME, {NAME: NAME})
    command = shlex.join(["dgnn", "compare", NAME + NOT_UTF8])
    return dataclasses.replace(profile, machine=machine, created=NAME, command=command, warnings=[NAME])


def comparison():
    profile = with_name(made_up_worker_profile(strategy=["serial", "stale"]))
    for number, run in enumerate(profile.runs):
        lanes = {stage: f"{NAME}{lane}" for stage, lane in run.definition.lanes.items()}
        run.label = f"{NAME}{number}"
        run.graph = dataclasses.replace(run.graph, name=NAME + NOT_UTF8, fingerprint=NAME)
        run.config = dataclasses.replace(run.config, model=f"{NAME.splitlines()[0]}.py:Model")
        run.definition = dataclasses.replace(run.definition, name=NAME, summary=NAME, lanes=lanes)
        run.spans = run.spans.assign(lane=NAME + run.spans["lane"])
    return profile


def kernels():
    profile = with_name(made_up_kernel_profile(NAME + NOT_UTF8))
    profile.chosen = profile.schedules[4].name = profile.chosen_reason = profile.schedules[2].reason = NAME
    return profile


def trace():
    place = {"lane": NAME, "domain": NAME}
    work = {"kind": "kernel", "lane": f"{NAME}2", "device": 0, "parent": 0, "kernel": 0}
    profile = with_name(made_up_trace((NAME, 0, 9000, place), (NAME, 1000, 5000, work)))
    return dataclasses.replace(profile, name=NAME, kernels=table(KERNEL_COLUMNS, [(0, NAME)]))


PROFILES = {"compare": comparison, "kernels": kernels, "traces": trace}


def check_cells(text):
    for row in csv.reader(io.StringIO(text)):
        assert not any(cell.lstrip().startswith("=") for cell in row), row


def strings(message):
    for _, value in message.ListFields():
        for item in value if hasattr(value, "append") else [value]:
            yield from strings(item) if hasattr(item, "ListFields") else [item] * isinstance(item, str)


def check_page(app):
    """Returns all the text that it looked at."""
    seen = []
    for element in app:
        if element.type == "plotly_chart":
            assert not re.search(r"<img|\$\(|%\{d", str(json.loads(element.proto.spec))), element.proto.id
        elif element.type == "table":
            seen += map(str, [*element.value.columns, *element.value.to_numpy().flat])
        elif element.type not in PLAIN and getattr(element, "proto", None) is not None:
            seen += [text for text in strings(element.proto) if not text.startswith("$$ID")]
    for text in seen:
        assert not re.search(r"!\[i\]|(?<!\\)<img", re.sub(r"(`+) .*? \1", "", text)), text
    return " ".join(seen)


@pytest.mark.parametrize(
    ("page", "tabs"),
    [
        ("compare", "?tab"),
        ("what_if", "?tab"),
        ("kernels", "?tab"),
        ("traces", "?tab"),
        ("runs", "?view"),
    ],
)
def test_it_stays_text_on_every_tab_of_every_page(page, tabs, monkeypatch, tmp_path):
    monkeypatch.setattr(library, "RECORDED", tmp_path / "none")
    draw = streamlit.plotly_chart

    def checked_chart(figure, **settings):
        check_cells(figure.to_csv())
        return draw(figure, **settings)

    monkeypatch.setattr(streamlit, "plotly_chart", checked_chart)
    PROFILES.get(page, comparison)().save(tmp_path / "upload")
    entry = store.add(f"{NAME}.dgnn", (tmp_path / "upload").read_bytes())
    assert entry.path.parent == library.profile_path("any").parent
    entry.path.rename(library.profile_path(f"![i](x){NOT_UTF8}"))
    ((key, _),) = library.all_entries().items()

    app = open_alone(page, run=[f"{key}:0", f"{key}:3"] if page == "runs" else [])
    labels = [tab.label for tab in app.tabs]
    for place, label in enumerate(labels):
        if place:
            (app.query_params if tabs[0] == "?" else app.session_state)[tabs.lstrip("?")] = label
            rerun(app)
        assert len(app.tabs[place].children), label
        assert r"\!\[i\]" in check_page(app)


def test_it_stays_text_in_a_traces_advice_causes_and_predictions():
    def step(program):
        with program.range(NAME):
            program.python(4000)
        program.mm(3000, name=NAME)
        program.read(f"{NAME}2")

    for key in ("after", "before"):
        save_mock_trace(key, step)
    for page, tab in (
        ("traces", "Timeline"),
        ("traces", "Advice"),
        ("traces", "Before and after"),
        ("what_if", []),
    ):
        assert r"\!\[i\]" in check_page(open_alone(page, profile="before", after="after", tab=tab))


def test_it_stays_text_as_a_graphs_file_its_columns_and_its_nodes(tmp_path):
    name = NAME.partition(";")[0].replace("/", "")
    ends = {"src": [f"{name}{n % 7}" for n in range(60)], "dst": [f"{name}{n % 5}" for n in range(60)]}
    rows = pd.DataFrame({**ends, "time": range(60), name: name})
    rows.to_csv(file := tmp_path / f"{name}.csv", index=False)
    app = open_alone("graphs", graph=add_path(str(file)))
    assert r"\!\[i\]" in check_page(rerun(app)) and app.metric


@pytest.mark.parametrize("kind", PROFILES)
def test_it_stays_text_in_every_export(kind, tmp_path):
    PROFILES[kind]().save(tmp_path / "p.dgnn")
    profile = engine.load_profile(tmp_path / "p.dgnn")

    def exported(suffix):
        return engine.export(profile, tmp_path / f"out.{suffix}").read_text(encoding="utf-8")

    check_cells(exported("csv"))
    assert pd.read_csv(tmp_path / "out.csv")["label"].str.startswith(f"'{NAME}").any()

    events = json.loads(exported("json"))["traceEvents"]
    assert any(event["args"].get("name", "").startswith(NAME) for event in events)

    lines = exported("nvtxt").splitlines()
    assert all(re.fullmatch(r'[@A-Z][\w ,=]+("[^"\\\x00-\x1f]*")?', line) for line in lines)
    assert any("![i](x)" in line for line in lines)

    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(exported("html"))
    assert "h1" in tags and "img" not in tags

    drawing = ElementTree.fromstring(exported("svg"))
    assert "=1+1" in "".join(drawing.itertext())


def test_it_stays_one_word_in_the_command_that_repeats_a_run(tmp_path):
    profile = comparison()
    command = run_command(library.Entry(type(profile), tmp_path, "copied"), profile, profile.runs[0])
    assert shlex.split(command.line)[2] == NAME + NOT_UTF8
