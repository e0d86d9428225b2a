"""Self-contained pages: the report, and what the rating page shares with it."""
