"""Places pictures and texts in one space, by SigLIP or a model like it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
import transformers

from screentest.measure.flow import Array
from screentest.measure.networks.loading import processor, weights


def _unit(output: Any) -> Array:
    vectors: Array = torch.nn.functional.normalize(output.pooler_output, dim=-1).cpu().numpy()
    return vectors


class Matcher:
    def __init__(self, name: str, device: str) -> None:
        self._model = weights(transformers.AutoModel, name, device)
        self._images = processor(transformers.AutoImageProcessor, name)
        self._tokenizer = processor(transformers.AutoTokenizer, name)
        self._limit: int = self._model.config.text_config.max_position_embeddings
        self.of_text = lru_cache(1024)(self._of_text)  # a scene's clips share their prompt

    def fits(self, text: str) -> bool:
        return len(self._tokenizer(text.lower()).input_ids) <= self._limit

    def _of_text(self, text: str) -> Array:
        """SigLIP learnt from texts in lower case that were padded to the limit, and fails on others."""
        tokens = self._tokenizer([text.lower()], padding="max_length", max_length=self._limit, truncation=True)
        with torch.inference_mode():
            ids = torch.tensor(tokens.input_ids, device=self._model.device)
            return _unit(self._model.get_text_features(input_ids=ids)).ravel()

    def of_pictures(self, pictures: Sequence[Array]) -> Array:
        inputs = self._images(list(pictures), return_tensors="pt", input_data_format="channels_last")
        with torch.inference_mode():
            return _unit(self._model.get_image_features(**inputs.to(self._model.device)))
