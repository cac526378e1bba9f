"""The Forecast tab. A profile holds none of the user's values, so it asks the saved model about the table."""

import tempfile
from pathlib import Path

import pandas as pd
import streamlit as st

from engine.errors import InputError
from engine.graphs.split import split_counts
from engine.profile.evaluation_profile import EvaluationProfile, TrainedRun
from engine.report.figures.forecast import forecast_figure
from engine.util.options import flags
from workbench.graph_picker.on_disk import OnDisk, on_disk
from workbench.jobs.job import run_now
from workbench.store.library import Entry
from workbench.store.readings import parse_reading
from workbench.widgets.charts import show_chart
from workbench.widgets.markup import escape

_MOST_PERIODS, _MOST_ROWS = 300, 2_000_000


def show_forecast(entry: Entry[EvaluationProfile], profile: EvaluationProfile) -> None:
    runs = [run for run in profile.runs if (entry.models / run.folder_name).is_dir()]
    if not (runs and entry.request):
        st.info("A profile holds no model and none of your values. Press **Run** to train one here.")
        return
    runs.sort(key=lambda run: run.validation[run.best_epoch])
    fields = st.container(horizontal=True)
    named = {f"{run.label}, seed {run.config.seed}": run for run in runs}
    run = named[fields.selectbox("Run", named, key="forecast-run")]
    try:
        table = _forecast_test_periods(entry, profile, run)
    except InputError as error:
        st.error(escape(str(error)))
        return
    for column, label in (("node", "Node"), ("channel", "Signal"), ("ahead", "Periods ahead")):
        if column in table:
            chosen = fields.selectbox(label, table[column].unique().tolist(), key=f"forecast-{column}")
            table = table[table[column] == chosen]
    show_chart(forecast_figure(table), "forecast")
    errors = (table["value"] - table["truth"]).dropna()
    scores = f" Here the MAE is {errors.abs().mean():.4g}, and the RMSE {errors.pow(2).mean() ** 0.5:.4g}."
    st.caption(
        f"The table's last {len(table):,} periods, which training never saw, each forecast from the "
        f"{run.config.snapshots} that were known by then.{scores * bool(len(errors))}"
    )


def _forecast_test_periods(
    entry: Entry[EvaluationProfile], profile: EvaluationProfile, run: TrainedRun
) -> pd.DataFrame:
    assert entry.request and profile.graph.snapshots
    source, *reading = entry.request.graphs[0]
    fitting = max(1, _MOST_ROWS // (profile.graph.nodes * run.config.horizon))
    steps = profile.graph.snapshots - 1
    last = min(steps - split_counts(steps)[1], _MOST_PERIODS, fitting)
    options = flags({"checkpoint": entry.models / run.folder_name, "last": last, "device": "cpu"})
    return _forecast([source, *reading, *options], on_disk(Path(source), parse_reading(reading)))


@st.cache_resource(max_entries=4, ttl="1h", show_spinner="Forecasting")
def _forecast(arguments: list[str], found: OnDisk) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        run_now(["forecast", *arguments, *flags({"out": (out := Path(folder, "forecast.parquet"))})])
        return pd.read_parquet(out)
