"""screentest's node pack for a ComfyUI host. It stands alone: nothing here imports screentest."""

from .h3 import NODES
from .probe import Probe
from .probe.spike import ScreentestSpike

_NODES = {**NODES, ScreentestSpike: "Memory spike (screentest)"}
NODE_CLASS_MAPPINGS = {node.__name__: node for node in _NODES}
NODE_DISPLAY_NAME_MAPPINGS = {node.__name__: words for node, words in _NODES.items()}

Probe().install()
