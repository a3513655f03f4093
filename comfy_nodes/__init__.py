"""screentest's node pack for a ComfyUI host. It stands alone: nothing here imports screentest."""

from .probe import Probe
from .probe.spike import ScreentestSpike

NODE_CLASS_MAPPINGS: dict[str, type] = {"ScreentestSpike": ScreentestSpike}
NODE_DISPLAY_NAME_MAPPINGS: dict[str, str] = {"ScreentestSpike": "Memory spike (screentest)"}

Probe().install()
