"""Writes down what is said, by Whisper. It decodes by hand, since `generate` keeps its doubts to itself."""

import math
from copy import deepcopy
from inspect import signature
from statistics import fmean
from typing import Any

import torch
import transformers

from screentest.measure.flow import Array
from screentest.measure.meters.speech.record import RATE, Passage, Reading
from screentest.measure.networks.loading import processor, weights

_LIKELY_LANGUAGE = 0.05  # a second language is read too, since Whisper may drop the words of one in a mix
_TOKENS_A_SECOND = 12  # it is more than anyone says
_LOOP = 16  # tokens


def _is_looping(tokens: list[int]) -> bool:
    """Whisper repeats itself, and with great confidence, over what it cannot read."""
    return any(tokens[-_LOOP:] == tokens[-_LOOP - period : -period] for period in range(1, 9) if len(tokens) >= _LOOP)


class Whisper:
    def __init__(self, name: str, device: str) -> None:
        self._model = weights(transformers.WhisperForConditionalGeneration, name, device)
        self._processor = processor(transformers.WhisperProcessor, name)
        self._config = self._model.generation_config
        self._languages: dict[str, int] = self._config.lang_to_id
        self._end: int = self._processor.tokenizer.eos_token_id
        # transformers renamed it within version 5.
        self._past = "cache" if "cache" in signature(self._model.forward).parameters else "past_key_values"

    def _next(self, heard: Any, tokens: list[int], past: Any = None) -> tuple[Any, Any]:
        ids = torch.tensor([tokens], device=self._model.device)
        step = self._model(encoder_outputs=heard, decoder_input_ids=ids, use_cache=True, **{self._past: past})
        return step.logits[0, -1], step[self._past]

    def _read(self, heard: Any, past: Any, language: str, seconds: float) -> tuple[str, float]:
        """Returns the text and its confidence. `past` has seen the starting token."""
        config, log_chances = self._config, []
        tokens: list[int] = []
        fed = [self._languages[language], config.task_to_id["transcribe"], config.no_timestamps_token_id]
        while len(tokens) < 8 + _TOKENS_A_SECOND * seconds and not _is_looping(tokens):
            logits, past = self._next(heard, fed, past)
            logits[config.suppress_tokens or []] = -math.inf
            chances = logits[: self._end + 1].log_softmax(0)
            if (token := int(chances.argmax())) == self._end:
                break
            tokens += (fed := [token])
            log_chances.append(float(chances[token]))
        confidence = math.exp(fmean(log_chances)) if tokens and not _is_looping(tokens) else 0
        return self._processor.tokenizer.decode(tokens).strip(), round(confidence, 3)

    def __call__(self, samples: Array, start_s: float) -> Passage:
        """Takes at most 30 seconds of one channel."""
        seconds, readings = len(samples) / RATE, []
        with torch.inference_mode():
            spectrum = self._processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
            heard = self._model.get_encoder()(spectrum.to(self._model.device))
            first, past = self._next(heard, [self._config.decoder_start_token_id])
            no_speech = float(first.softmax(0)[self._config.no_timestamps_token_id - 1])
            chances = dict(zip(self._languages, first[list(self._languages.values())].softmax(0).tolist(), strict=True))
            best, second = sorted(chances, key=chances.__getitem__, reverse=True)[:2]
            for language in [best, second] if chances[second] >= _LIKELY_LANGUAGE else [best]:
                text, confidence = self._read(heard, deepcopy(past), language, seconds)
                chance = round(chances[language], 3)
                readings.append(
                    Reading(language=language.strip("<|>"), chance=chance, text=text, confidence=confidence)
                )
        return Passage(start_s=start_s, end_s=start_s + seconds, no_speech=round(no_speech, 3), readings=readings)
