"""The registry of metrics, and the meters that measure them."""
