"""The report of a kernel profile."""

import pandas as pd

from engine.profile.kernel_profile import KernelProfile
from engine.report import schedule_table as words
from engine.report.figures.balance import degree_figure, load_figure
from engine.report.figures.schedules import passes_figure, speedup_bars
from engine.report.offline.document import Document
from engine.report.schedule_verdict import ABOUT, auto_note, schedule_verdict
from engine.strategies.schedules import SCHEDULES


def add_kernels(document: Document, profile: KernelProfile) -> None:
    document.paragraph(f"{ABOUT} {auto_note(profile)}", str(schedule_verdict(profile)))

    document.heading("Timeline")
    document.chart(passes_figure(profile))
    for name in (run.name for run in words.on_its_device(profile) if run.name in SCHEDULES):
        document.note(f"{name}: {SCHEDULES[name]}")
    document.note("Bars, labels and the table are medians of the timed repeats.")
    if (speedups := speedup_bars(profile)) is not None:
        document.heading("Speedups")
        document.chart(speedups)

    document.heading("Schedules")
    document.table(pd.DataFrame(words.schedule_table(profile)).T.rename_axis("Schedule"))
    for note in (*words.refusals(profile), *words.table_notes(profile)):
        document.note(note)

    document.heading("Degrees and balance")
    document.chart(degree_figure(profile))
    if (loads := load_figure(profile)) is not None:
        document.chart(loads)
