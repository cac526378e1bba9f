"""Shows any of a trace's tables."""

import pandas as pd
import streamlit as st

from engine.report.trace_words import TITLES

MOST_ROWS = 2000


def show_table(rows: pd.DataFrame) -> None:
    formats = {name: "%,.3f" for name in rows if name.endswith("ms")}
    formats |= {"calls": "localized", "share": "percent", "busy_share": "percent"}
    config = {
        name: st.column_config.NumberColumn(title, format=formats[name]) if name in formats else title
        for name, title in TITLES.items()
    }
    config["kernel"] = st.column_config.TextColumn(TITLES["kernel"], width=300)
    st.dataframe(rows[:MOST_ROWS], column_config=config, hide_index=True, placeholder="–")
    if len(rows) > MOST_ROWS:
        st.caption(
            f"The table shows the first {MOST_ROWS:,} of {len(rows):,} rows. The CSV download has every span."
        )
