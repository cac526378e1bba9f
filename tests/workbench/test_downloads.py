"""What downloads are called, and those that would hold nothing."""

import pytest
import streamlit
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

import engine
from engine.cli.main import build
from engine.errors import InputError
from engine.report.export import FORMATS
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import HOSTILE, made_up_profile
from tests.traces import made_up_trace
from tests.workbench.helpers import open_alone, rerun, words
from workbench.store import library
from workbench.widgets.markup import file_stem


@pytest.mark.parametrize("made_up", [made_up_profile, made_up_kernel_profile, made_up_trace])
def test_an_export_with_nothing_to_hold_is_refused_for_one_reason_everywhere(made_up, tmp_path):
    profile = made_up()
    for part in getattr(profile, "runs", None) or getattr(profile, "schedules", [profile]):
        for name in {"spans", "waits"} & vars(part).keys():
            setattr(part, name, getattr(part, name)[:0])
    profile.save(path := library.profile_path("bare"))
    script = (
        "from workbench.store.library import all_entries; from workbench.widgets.downloads import downloads;"
        "downloads(entry := all_entries()['bare'], entry.load())"
    )
    app = rerun(AppTest.from_string(script, default_timeout=120))
    buttons = [button.proto for button in app.get("download_button") if button.proto.label in FORMATS]
    enabled = {"html", *(("svg", "pdf") if profile.kind != "trace" else ())}  # the speedups need no spans
    assert {button.label for button in buttons if not button.disabled} == enabled
    assert len(buttons) == len(FORMATS)

    app.selectbox("figure").select("timeline").run()
    for name in FORMATS.keys() - {"html"}:
        with pytest.raises(InputError, match=r"^There is no") as raised:
            engine.export(profile, tmp_path / "out", name)
        assert str(raised.value).partition(". ")[0] in words(app)
    with pytest.raises(InputError, match="nothing to export"):
        arguments = ["export", str(path), f"--out={tmp_path / 'out'}", "--format=perfetto"]
        CliRunner().invoke(build(), arguments, catch_exceptions=False)
    assert not (tmp_path / "out").exists()


def test_downloads_and_charts_bear_the_results_name(monkeypatch):
    files, draw = [], streamlit.download_button
    monkeypatch.setattr(streamlit, "download_button", lambda *a, **k: files.append(a[2]) or draw(*a, **k))
    made_up_profile(graph_name="my wiki").save(library.profile_path("any"))
    open_alone("compare", profile="any", tab="Downloads")
    assert {"tgn-on-my-wiki.dgnn", "tgn-on-my-wiki.json", "tgn-on-my-wiki-timeline.svg"} < set(files)
    assert "tgn-on-my-wiki-timelines.csv" in (open_alone("compare", profile="any") and files)


def test_any_name_makes_a_safe_file_name():
    assert file_stem("../-tgn on a/b, dropout 0.2") == "tgn-on-a-b-dropout-0.2" and file_stem("…") == "result"
    assert file_stem(HOSTILE).replace("-", "").isalnum()
    first, second = (file_stem("图" * 120, ending) for ending in "ab")
    assert first != second and len(first.encode()) < 200
