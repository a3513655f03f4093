"""Node packs and kernel builds, on the host's own machine."""
