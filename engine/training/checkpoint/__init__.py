"""Saved runs, and the questions that a trained model answers."""
