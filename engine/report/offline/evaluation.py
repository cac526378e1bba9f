"""The report of an evaluation."""

from engine.analysis.evaluation import findings, verdict
from engine.profile.evaluation_profile import EvaluationProfile
from engine.report.evaluation_table import table_cells, table_notes
from engine.report.figures.accuracy import final_figure, validation_figure
from engine.report.offline.document import Document


def add_evaluation(document: Document, profile: EvaluationProfile) -> None:
    document.paragraph(" ".join(findings(profile)), "".join(verdict(profile)))
    document.table(table_cells(profile))
    document.note(" ".join(table_notes(profile)))

    document.heading("Validation score against seconds")
    document.chart(validation_figure(profile))
    document.heading("Test score against the time to reach it")
    document.chart(final_figure(profile))
