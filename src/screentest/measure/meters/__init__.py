"""Each file or folder here defines a meter, and the registry finds it by itself."""
