"""Setting a lab up: its files, its secrets, its Concourse, and a trial of the whole."""
