"""Where a run's time went: its critical path, its idle lanes, and what to try."""
