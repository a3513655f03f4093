"""Statistics: numbers in, verdicts out."""
