"""Predicts a run that was not measured."""
