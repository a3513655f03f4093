"""Finds things that appear or vanish where motion cannot explain it."""
