"""Counts the objects that a prompt asked for. Only `detector` needs the adherence extra."""
