"""Treatments and probes for MiniMax H3."""

from .cache import ScreentestFirstBlockCache
from .controls import ScreentestAudioControl, ScreentestImageControl, ScreentestShuffleReferences
from .tap import ScreentestBlockTap

NODES: dict[type, str] = {
    ScreentestFirstBlockCache: "First-block cache (H3)",
    ScreentestBlockTap: "Block tap (H3)",
    ScreentestImageControl: "Control for a reference picture or video",
    ScreentestAudioControl: "Control for a reference sound",
    ScreentestShuffleReferences: "Shuffle the references' latents (H3)",
}
