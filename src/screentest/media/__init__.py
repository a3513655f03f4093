"""Decode, encode and label."""
