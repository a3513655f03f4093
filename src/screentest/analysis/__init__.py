"""The experiment, its records and its values go in, and an Analysis comes out. Nothing here reads or writes."""
