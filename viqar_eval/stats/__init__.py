"""Intervals and tests, each a function of weighted sums of rows."""
