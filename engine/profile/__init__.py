"""The profile file and its schema."""
