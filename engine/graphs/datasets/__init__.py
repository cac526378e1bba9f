"""Graphs that need no file of the user's: the catalogue, samples and generators."""
