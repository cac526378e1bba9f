"""The user's profiles, strategies and graphs."""
