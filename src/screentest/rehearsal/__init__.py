"""The built-in host behind the demo."""
