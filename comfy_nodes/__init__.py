"""screentest's node pack for a ComfyUI host. It stands alone: nothing here imports screentest."""

NODE_CLASS_MAPPINGS: dict[str, type] = {}
NODE_DISPLAY_NAME_MAPPINGS: dict[str, str] = {}
