"""What each patch of a picture shows, by DINOv2 or a model like it."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from screentest.measure.flow import Array
from screentest.measure.networks.loading import processor, weights


class PatchFeatures:
    def __init__(self, name: str, device: str) -> None:
        self._model = weights(transformers.AutoModel, name, device)
        scaling = processor(transformers.AutoImageProcessor, name)
        self._mean, self._spread = (np.array(each, np.float32) for each in (scaling.image_mean, scaling.image_std))
        self.patch: int = self._model.config.patch_size

    def __call__(self, pictures: Sequence[Array]) -> Array:
        """Takes RGB pictures of one size. Returns unit vectors, by picture, row and column of whole patches."""
        scaled = (np.stack(pictures).astype(np.float32) / 255 - self._mean) / self._spread
        rows, columns = (side // self.patch for side in scaled.shape[1:3])
        with torch.inference_mode():
            pixels = torch.from_numpy(scaled).permute(0, 3, 1, 2).to(self._model.device)
            tokens = self._model(pixel_values=pixels).last_hidden_state[:, -rows * columns :]
            found: Array = torch.nn.functional.normalize(tokens, dim=-1).cpu().numpy()
        return found.reshape(len(pictures), rows, columns, -1)
