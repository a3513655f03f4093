"""Finds objects in a picture. It imports torch, so it is itself imported only to load the detector."""

import torch
import transformers

from screentest.measure.meters.adherence.counting import FAINT
from screentest.measure.meters.adherence.labels import learnt
from screentest.measure.meters.adherence.record import Sighting
from screentest.measure.networks.loading import processor, weights
from screentest.measure.picture import Array

_SIZE = {"shortest_edge": 384, "longest_edge": 688}  # DETR's own 800 by 1333 costs four times as much


class Detector:
    def __init__(self, name: str, device: str) -> None:
        self._model = weights(transformers.AutoModelForObjectDetection, name, device)
        self._processor = processor(transformers.AutoImageProcessor, name)
        self._resizing = {"size": _SIZE} if self._processor.size.get("shortest_edge") else {}
        self._names = {index: label.lower() for index, label in self._model.config.id2label.items()}
        self.labels = learnt(list(self._names.values()))

    def __call__(self, rgb: Array) -> list[Sighting]:
        height, width = rgb.shape[:2]
        with torch.inference_mode():
            inputs = self._processor(rgb, return_tensors="pt", input_data_format="channels_last", **self._resizing)
            outputs = self._model(**inputs.to(self._model.device))
            found = self._processor.post_process_object_detection(outputs, FAINT, [(height, width)])[0]
        corners = found["boxes"].cpu().numpy().clip(0, (width, height, width, height)).round().astype(int).tolist()
        return [
            Sighting(label=self._names[label], score=round(score, 3), box=(left, top, right - left, bottom - top))
            for label, score, (left, top, right, bottom) in zip(
                found["labels"].tolist(), found["scores"].tolist(), corners, strict=True
            )
            if right > left and bottom > top
        ]
