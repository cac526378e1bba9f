"""Explains our words where they first appear: terms, stages, strategies and schedules."""

import streamlit as st

from engine.config import RunConfig
from engine.report.glossary import define


def explain(*words: str) -> None:
    """A caption, for beside the chart or table that uses them."""
    st.caption(" ".join(map(definition, words)))


def model_word(config: RunConfig) -> str:
    """The term without which this kind of model's stages make no sense."""
    return "Node memory" if config.spec.state else "Forward pass"


def definition(word: str) -> str:
    """In Markdown, as for a control's `help`."""
    return f"**{word}**: {define(word)}."
