"""An evaluation's table: as text, as data, and as LaTeX."""

from typing import Any

import pandas as pd

from engine.analysis.evaluation import (
    FIGURES,
    SECONDS,
    Mean,
    Row,
    baseline_rows,
    best_row,
    model_rows,
    still_improving,
)
from engine.analysis.machines import hardware
from engine.analysis.workloads import listed
from engine.config import NAMED_NEGATIVES
from engine.interop.span_csv import inert
from engine.profile.evaluation_profile import ERRORS, METRICS, EvaluationProfile
from engine.util.words import pluralise, three_digits

SECONDS_NOTE = (
    "Seconds to best is the training time up to the end of the best validation epoch, with planning, and "
    "without setup or evaluation."
)
_COLUMNS = {
    "mrr": ("test_mrr", "test_hits_at_10", "test_ap", "new_node_mrr"),
    "ap": ("test_ap", "test_auc", "new_node_ap"),
    **dict.fromkeys(ERRORS, ("test_mae", "test_rmse", "test_mse")),
}
_BASELINES = {
    "edgebank": "EdgeBank is a lookup table: it predicts the pairs that it has seen before.",
    "linear": "The “linear map” forecasts each node from its own last values, by least squares.",
    "features alone": "The “features alone” are a classifier that sees only each event's own features.",
}
_TITLES = {
    f"{part}_{name}": f"{words} {title}"
    for part, words in (("test", "Test"), ("new_node", "New-node"))
    for name, title in METRICS.items()
}
_LATEX = str.maketrans(
    {
        **{special: f"\\{special}" for special in "#$%&_{}"},
        **{special: f"{{{special}}}" for special in "[]*"},  # the row before would take them as its options
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "“": "``", "”": "''"},
        "±": r"$\pm$",
    }
)


def table_cells(profile: EvaluationProfile) -> pd.DataFrame:
    """Models, then baselines. Seeds have a column only where the rows differ in them."""
    rows = [*(models := model_rows(profile)), *baseline_rows(profile)]
    cells = {
        title: [_cell(figure, row.figures.get(figure)) for row in rows]
        for figure, title in _columns(profile, rows).items()
    }
    if len({len(row.runs) for row in models}) > 1:
        cells["Seeds"] = [str(len(row.runs) or "–") for row in rows]
    return pd.DataFrame(cells, pd.Index([row.label for row in rows], name="Model"))


def best_cells(profile: EvaluationProfile) -> dict[str, list[int]]:
    """For each column, the positions of the rows that show its best value."""
    rows, found = [*model_rows(profile), *baseline_rows(profile)], {}
    for figure, title in _columns(profile, rows).items():
        shown = [_cell(figure, row.figures.get(figure)).partition(" ")[0] for row in rows]
        best = shown[rows.index(best_row(rows, figure))]
        found[title] = [at for at, value in enumerate(shown) if value == best and len(set(shown) - {"–"}) > 1]
    return found


def caption(profile: EvaluationProfile) -> str:
    """What was scored, and how."""
    config, counts = profile.runs[0].config, sorted({len(row.runs) for row in model_rows(profile)})
    negatives = config.eval_negatives
    if profile.graph.task == "labels":
        against = ", of its events' labels"
    elif profile.metric in ERRORS:
        against = f", {pluralise(config.horizon, 'period')} ahead"
    elif negatives.isdecimal():
        against = f", against {pluralise(int(negatives), 'negative')}"
    elif negatives not in NAMED_NEGATIVES:
        against = f", against the negatives in {negatives}"
    else:
        against = ", against all destinations" if config.ranks else f", against one {negatives} negative"
    settings = [f"split {config.split}"] * bool(config.split)
    settings += [f"{100 * config.withhold:g}% of nodes withheld"] * bool(config.withhold)
    seeds = f"the mean ± standard deviation over {' or '.join(map(str, counts))} seeds"
    unfinished = f" Incomplete: {len(profile.runs)} of {pluralise(len(profile.asked.configs), 'run')}."
    return (
        f"Test scores on {profile.graph.name}{against}"
        f"{f', with {listed(settings)}' * bool(settings)}: {'one seed' if counts == [1] else seeds}."
        f"{unfinished * bool(profile.missing)}"
    )


def protocol_notes(profile: EvaluationProfile) -> list[str]:
    """The caption, and where a column departs from it."""
    notes = [caption(profile)]
    if profile.metric in ERRORS:
        notes.append("MAE and RMSE are in the table's unit. MSE is of standardised signals.")
    elif profile.validation_metric != profile.metric:
        notes.append("AP is against one random negative, and on validation it chose the best epoch.")
    elif profile.metric == "mrr":
        notes.append("AP is against one random negative.")
    if any(name.startswith("new_node") for run in profile.runs for name in run.scores):
        notes.append("New-node scores are of the test events with an end that training never saw.")
    return notes


def table_notes(profile: EvaluationProfile) -> list[str]:
    notes = [*protocol_notes(profile), SECONDS_NOTE]
    guesses = (name for run in profile.runs for name in run.trivial)
    notes += dict.fromkeys(_BASELINES.get(name, "A row in quotes is a simple guess.") for name in guesses)
    if improving := still_improving(profile):
        notes.append(
            f"In {improving} of {pluralise(len(profile.runs), 'run')}, the last epoch was the best, "
            "so more epochs may score better."
        )
    return notes


def row_record(row: Row) -> dict[str, Any]:
    """Every row has the same keys. What was not measured is `None`."""
    record: dict[str, Any] = {"label": row.label, "model": row.runs[0].config.model if row.runs else None}
    for figure in FIGURES:
        record[figure], record[f"{figure}_std"] = row.figures.get(figure, (None, None))
    exact = all(run.exact for run in row.runs) if row.runs else None
    return record | {"seeds": [run.config.seed for run in row.runs], "exact": exact, "loses_to": row.loses_to}


def data_frame(profile: EvaluationProfile) -> pd.DataFrame:
    """The rows, then the baselines, without the scores that none has."""
    records = [
        row_record(row) | {"seeds": len(row.runs), "loses_to": listed(row.loses_to)}
        for row in (*model_rows(profile), *baseline_rows(profile))
    ]
    frame = pd.DataFrame(records)
    absent = [figure for figure in FIGURES if frame[figure].isna().all()]
    return frame.drop(columns=[*absent, *(f"{figure}_std" for figure in absent)])


def to_csv(profile: EvaluationProfile) -> str:
    return str(data_frame(profile).astype(object).map(inert).to_csv(index=False, lineterminator="\n"))


def to_latex(profile: EvaluationProfile) -> str:
    cells, best, models = table_cells(profile), best_cells(profile), len(model_rows(profile))

    def line(words: list[str]) -> str:
        return "    " + " & ".join(words) + r" \\"

    def cell(text: str, bold: bool) -> str:
        value, *rest = _latex(text.replace("–", "--")).split(" ", 1)
        return " ".join([rf"\textbf{{{value}}}" if bold else value, *rest])

    body = [
        line([_latex(label), *(cell(text, at in best.get(title, ())) for title, text in row.items())])
        for at, (label, row) in enumerate(cells.iterrows())
    ]
    machine = f"The runs were timed on {hardware(profile.machine, profile.on_gpu)}."
    notes = " ".join([*protocol_notes(profile), "The best is in bold.", SECONDS_NOTE, machine])
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"  \centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"  \caption{{{_latex(notes)}}}",
        rf"  \begin{{tabular}}{{l{'c' * len(cells.columns)}}}",
        r"    \toprule",
        line(["Model", *cells.columns]),
        r"    \midrule",
        *body[:models],
        *[r"    \midrule"] * bool(body[models:]),
        *body[models:],
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split()))).translate(_LATEX)


def _columns(profile: EvaluationProfile, rows: list[Row]) -> dict[str, str]:
    columns = {figure: _TITLES[figure] for figure in _COLUMNS[profile.metric]} | {SECONDS: "Seconds to best"}
    return {figure: title for figure, title in columns.items() if any(figure in row.figures for row in rows)}


def _cell(figure: str, mean: Mean | None) -> str:
    if mean is None:
        return "–"
    digits = len(three_digits(mean.value).partition(".")[2]) if figure == SECONDS else 4
    return " ± ".join(f"{number:,.{digits}f}" for number in mean if number is not None)
