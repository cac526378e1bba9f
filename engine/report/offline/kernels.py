"""The report of a kernel profile."""

import pandas as pd

from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import BASELINE
from engine.report import schedule_table as words
from engine.report.figures.balance import degree_figure, load_figure
from engine.report.figures.schedules import bars_figure, passes_figure
from engine.report.offline.document import Document
from engine.util.words import milliseconds


def add_kernels(document: Document, profile: KernelProfile) -> None:
    lead = "No schedule passed its check."
    if (best := words.fastest(profile)) and best.train_ms:
        gain = f", {words.ratio_text(best.speedup)} the speed of {BASELINE}" if best.speedup else ""
        lead = f"{best.name} is the fastest schedule, at {milliseconds(best.train_ms)}{gain}."
    document.paragraph(f"auto picks {profile.chosen}: {words.clause(profile.chosen_reason)}", lead)

    document.heading("Timeline")
    document.chart(passes_figure(profile))
    document.note(
        "Bars are one traced pass, drawn whole. Labels and the table are medians of untraced passes."
    )
    if any(run.speedup is not None for run in profile.schedules):
        document.heading("Speedups")
        document.chart(bars_figure(profile, "speedup", words.ratio_text, f"Speedup over {BASELINE} (×)"))

    document.heading("Schedules")
    document.table(pd.DataFrame(words.schedule_table(profile)).T.rename_axis("Schedule"))
    for note in (*words.refusals(profile), words.check_note(profile), words.bandwidth_note(profile)):
        document.note(note)

    document.heading("Degrees and balance")
    document.chart(degree_figure(profile))
    if (loads := load_figure(profile)) is not None:
        document.chart(loads)
        document.note(words.IMBALANCE_NOTE)
