import dataclasses

import pytest

from engine.graphs.datasets.shapes import static_samples
from engine.instrument import machine
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import Profile, load_profile
from engine.profile.schedule_run import ScheduleRun
from engine.util.files import home
from engine.util.options import flags
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile
from tests.workbench.helpers import charts, open_alone, press_for_command, rerun, wait_for_jobs, words
from workbench.store import library

TABS = ["Timeline", "Degrees and balance", "Speed and memory", "All figures", "Downloads"]


@pytest.fixture(autouse=True)
def nothing_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "RECORDED", tmp_path)
    monkeypatch.setattr(machine, "gpu_name", lambda: None)


def open_page(profile=None):
    if profile is not None:
        profile.save(library.RECORDED / "kernels.dgnn")
    return open_alone("kernels")


def every_tab(app):
    return "\n".join(words(rerun(app, tab).main) for tab in TABS)


def test_it_opens_on_the_recorded_profile_with_the_verdict_first():
    app = open_page(made_up_kernel_profile())
    assert "The split schedule runs attention fastest" in app.main.markdown[0].value
    for term in ("smmf: Shared-memory", "pmf: Parallelism-first", "import TransformerConv"):
        assert term in words(app)
    assert [tab.label for tab in app.tabs] == TABS
    text = every_tab(app)
    for fact in (
        "on Made-up GPU",
        "uses the split schedule by default.",
        "smmf cannot run: a row of 40,000 edges",
        "the largest is 40,000",
        "4,000 GB/s",
        "Sorting the graph's edges took 3.00 ms",
    ):
        assert fact in text


def test_zooming_fits_the_fastest_schedule():
    app = open_page(made_up_kernel_profile())
    app.toggle("zoom").set_value(True)
    assert charts(rerun(app))[0]["layout"]["xaxis"]["range"] == [0, 6]


@pytest.mark.parametrize(
    ("chosen", "verdict"),
    [
        ("pmf", 'takes 300% longer than split. So pass `schedule="split"`'),
        ("smmf", "could not run"),
        ("node", "failed its check"),
    ],
)
def test_a_poor_choice_is_shown_as_one(chosen, verdict):
    profile = made_up_kernel_profile()
    profile.chosen, profile.schedules[1].correct = chosen, False
    assert f"uses the {chosen} schedule by default, which {verdict}" in words(open_page(profile))


def test_a_profile_in_which_nothing_ran_still_opens():
    profile = made_up_kernel_profile()
    profile.schedules = [
        ScheduleRun(name=run.name, reason="It ran out of memory.") for run in profile.schedules
    ]
    assert "No schedule ran" in every_tab(open_page(profile))


def test_each_page_lists_its_own_kind_and_both_list_a_broken_file():
    for folder in (library.RECORDED, home("profiles")):
        made_up_kernel_profile().save(folder / "kernels.dgnn")
        made_up_profile().save(folder / "tgn.dgnn")
    (home("profiles") / "broken.dgnn").write_text("not a profile")
    assert set(library.entries(KernelProfile)) == {"recorded/kernels", "kernels", "broken"}
    assert set(library.entries(Profile)) == {"recorded/tgn", "tgn", "broken"}


def test_the_controls_make_the_command(monkeypatch, launched):
    monkeypatch.setattr(machine, "gpu_name", lambda: "Some GPU")
    app = open_page()
    app.selectbox("graph").set_value("hub-degrees")
    app.button_group("model").set_value("gatv2")
    app.button_group("dtype").set_value("bfloat16")
    app.number_input("heads").set_value(4)
    command = press_for_command(app, launched)
    assert [word for word in command if not word.startswith("--out=")] == [
        *("kernels", "hub-degrees", "--model=gatv2", "--heads=4", "--width=128", "--dtype=bfloat16"),
        *("--device=cuda", "--json"),
    ]


def test_the_sidebar_starts_from_the_open_result_and_keeps_edits_over_a_reload(launched):
    profile = made_up_kernel_profile("hub-degrees")
    profile.graph = dataclasses.replace(profile.graph, nodes=static_samples()["hub-degrees"].nodes)
    settings = {"model": "gat", "heads": 4, "width": 32, "dtype": "float16", "undirected": True, "repeats": 7}
    profile.config = dataclasses.replace(profile.config, **settings)
    profile.command = " ".join(["dgnn kernels hub-degrees", *flags(settings)])
    profile.save(home("profiles") / "mine.dgnn")
    app = open_page()
    app.number_input("heads").set_value(2)
    command = press_for_command(open_alone("kernels", **rerun(app).query_params), launched)
    assert command[1] == "hub-degrees"
    assert {word for word in command[2:] if not word.startswith("--out=")} == {
        *flags(settings | {"heads": 2, "device": "cpu", "json": True})
    }


@pytest.mark.parametrize(("name", "value"), [("heads", 65), ("width", 0), ("repeats", 0)])
def test_a_number_out_of_range_refuses_run_with_the_reason(name, value):
    app = open_page()
    app.number_input(name).set_value(value)
    assert rerun(app).button("run").disabled
    assert f"{name.capitalize()} must be from 1 to" in words(app.sidebar)


def test_run_measures_the_cpu_kernel_on_the_users_file(tmp_path, blank, jobs_in_process):
    app = open_page()
    assert "No attention layer has been timed yet" in words(app)
    rerun(app.button("your-graphs").click().run())

    (tmp_path / "star.csv").write_text("src,dst\n" + "".join(f"0,{n}\n" for n in range(1, 41)))
    app.text_input("path").set_value(str(tmp_path / "star.csv"))
    app.checkbox("undirected").check()
    app.number_input("width").set_value(16)
    rerun(app).button("run").click()
    rerun(app)
    wait_for_jobs()
    assert not rerun(app).error, words(app)

    (path,) = home("profiles").iterdir()
    profile = load_profile(path)
    assert (profile.graph.edges, profile.graph.max_degree, profile.config.width) == (80, 40, 16)
    assert "GPU" not in app.main.markdown[0].value + words(app.tabs[0])
    text = every_tab(app)
    assert "Measured here" in text and "smmf, pmf and split cannot run" in text

    # The Compare page may be the one that is open when the job ends.
    assert "no result yet" in words(blank(job=path.stem))
