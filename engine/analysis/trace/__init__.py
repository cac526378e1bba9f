"""Explains and predicts anyone's program, from its trace."""
