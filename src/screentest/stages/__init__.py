"""What the commands do to one experiment."""
