"""Frames and samples in, records out."""
