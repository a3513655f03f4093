"""Arms that are written as edits of the baseline."""
