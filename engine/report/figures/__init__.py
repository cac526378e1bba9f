"""Plotly figures of a profile's runs, one file a chart or family."""
