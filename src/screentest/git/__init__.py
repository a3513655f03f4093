"""The one place that runs git, and the locks that are kept in it."""
