"""Stages, lanes, dependencies and the named strategies, as plain data."""
