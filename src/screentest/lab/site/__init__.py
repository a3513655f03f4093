"""A static index of every experiment, with their reports."""
