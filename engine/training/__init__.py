"""Binds a model, its state and its plan to stages; trains and evaluates."""
