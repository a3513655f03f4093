"""The lab's git repository: its experiment branches, its results branch and its locks."""
