"""EXPERIMENT.md, workflow graphs, their diff and the plan of renders."""
