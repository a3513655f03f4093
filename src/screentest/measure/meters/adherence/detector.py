"""The only module that imports torch."""

import torch
import transformers

from screentest.errors import BadInput
from screentest.measure.meters.adherence.counting import FAINT
from screentest.measure.meters.adherence.labels import learnt
from screentest.measure.meters.adherence.record import Sighting
from screentest.measure.picture import Array

_SIZE = {"shortest_edge": 384, "longest_edge": 688}  # DETR's own 800 by 1333 costs four times as much


class Detector:
    def __init__(self, name: str) -> None:
        """`name` is a model on the Hugging Face hub, or a folder."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True, dtype=torch.float32
        )
        if missing := loading["missing_keys"]:  # they would be random, and every count with them
            raise BadInput(f"its file lacks {len(missing)} of the weights, such as {min(missing)}")
        self._processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        self._resizing = {"size": _SIZE} if self._processor.size.get("shortest_edge") else {}
        self._names = {index: label.lower() for index, label in self._model.config.id2label.items()}
        self.labels = learnt(list(self._names.values()))

    def __call__(self, rgb: Array) -> list[Sighting]:
        torch.set_num_threads(1)  # the budget is read from this thread's clock
        height, width = rgb.shape[:2]
        with torch.inference_mode():
            inputs = self._processor(rgb, return_tensors="pt", input_data_format="channels_last", **self._resizing)
            found = self._processor.post_process_object_detection(self._model(**inputs), FAINT, [(height, width)])[0]
        corners = found["boxes"].numpy().clip(0, (width, height, width, height)).round().astype(int).tolist()
        return [
            Sighting(label=self._names[label], score=round(score, 3), box=(left, top, right - left, bottom - top))
            for label, score, (left, top, right, bottom) in zip(
                found["labels"].tolist(), found["scores"].tolist(), corners, strict=True
            )
            if right > left and bottom > top
        ]
