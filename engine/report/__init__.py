"""Plotly figures, exports and Nsight."""
