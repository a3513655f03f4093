"""Blind review: nothing that leaves this package for the browser tells the arms apart."""
