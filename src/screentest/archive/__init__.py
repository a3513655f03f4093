"""Archives clips to Immich. Nothing here ever deletes anything there."""
