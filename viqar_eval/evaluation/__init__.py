"""From rows to decisions: runs, intervals, comparisons and gates."""
