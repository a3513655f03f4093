"""The ComfyUI client and the runner."""
