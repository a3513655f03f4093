"""The instruments' arithmetic against values worked out by hand. It needs torch, so ComfyUI's Python runs it."""

import gc
import io
import logging
import math
import sys
import unittest
from types import SimpleNamespace
from unittest import mock

import torch
from h3 import cache, controls, fingerprint, instrument, row_order, tap

SEGMENTS = [(0, 1, "audio"), (1, 2, "video")]


class Model:
    """Two rows of width 1, and three blocks that add, in place, what the test says."""

    blocks, sigma_shift_video, sigma_shift_audio = range(3), 1.0, 1.0

    def __init__(self, run=None, **settings):
        self.class_obj, self.run = self, run or cache.CacheRun(cache.Settings(**{"start": 0, "end": 1, **settings}))

    def forward(self, sigma, first, trunk, cond=0, segments=SEGMENTS):
        self.adds, self.ran, self.rows = [first, trunk, 0], [], segments[-1][1]
        payload = {"minimax_payload": {"layout": SimpleNamespace(segments=segments)}}
        options = {"cond_or_uncond": [cond], "sample_sigmas": torch.tensor([1, 0.5, 0])}
        arguments = None, torch.tensor([sigma * 1000.0]), None, options
        return instrument._forward(self.run, self, arguments, payload)

    def __call__(self, x, timestep, context, options, **_):
        h = torch.ones(self.rows, 1)
        for index, add in enumerate(self.adds):

            def block(args, index=index, add=add):
                self.ran.append(index)
                return {"img": args["img"].add_(add)}

            patch = options.get("patches_replace", {}).get("dit", {}).get(("double_block", index))
            args = {"img": h, "transformer_options": options, "rope_freqs": torch.zeros(1)}
            h = (patch(args, {"original_block": block}) if patch else block(args))["img"]
        result = h.flatten().tolist()
        h.zero_()  # as the head may
        return result


class Cache(unittest.TestCase):
    def test_the_signal_counts_from_the_last_full_pass_and_a_tie_skips(self):
        model = Model(threshold=0.25, max_skips=9, audio_exemption=False)
        assert model.forward(1, 4, 10) == [15, 15]
        assert (model.forward(0.75, 5, 99), model.ran) == ([16, 16], [0])  # |5 - 4| / 4 = 0.25
        assert model.forward(0.5, 5.5, 20) == [26.5, 26.5]  # 0.375 from the 4, though 0.1 from the 5

    def test_audio_is_extrapolated_and_at_most_two_are_skipped(self):
        model = Model(threshold=0.1)
        model.forward(1, 4, 10)
        assert model.forward(0.875, 4.25, 99) == [15, 15.25]  # one known: held
        assert model.forward(0.75, 8, 12) == [21, 21]
        assert model.forward(0.5, 8, 99) == [27, 21]  # 15 at 1, 21 at 0.75
        assert model.forward(0.25, 8, 99) == [33, 21]
        assert model.forward(0.125, 8, 1) == [10, 10]

    def test_sigmas(self):
        assert math.isclose(cache.shifted(0.9, 12), 10.8 / 10.9)
        assert math.isclose(cache.audio_sigma(12 / 13, 12, 3), 0.75)  # both are half way

    def test_conditionings_and_shapes_do_not_share_state(self):
        model = Model(threshold=9, audio_exemption=False)
        model.forward(1, 4, 10)
        assert model.forward(1, 4, 20, cond=1) == [25, 25]
        assert (model.forward(0.5, 4, 99), model.forward(0.5, 4, 99, cond=1)) == ([15, 15], [25, 25])
        assert model.forward(0.25, 4, 1, segments=[(0, 1, "audio"), (1, 3, "video")]) == [6, 6, 6]

    def test_what_is_unexpected_falls_back(self):
        model = Model(threshold=9)
        model.forward(1, 4, 10)
        assert model.forward(0.5, 4, 1, segments=[(0, 2, "video")]) == [6, 6]
        assert model.run.fallback
        assert model.forward(0.25, 4, 2) == [7, 7]

    def test_a_fallback_is_logged_on_a_windows_console(self):
        console = io.TextIOWrapper(io.BytesIO(), "cp1252")
        with (
            mock.patch.object(instrument.log, "handlers", [logging.StreamHandler(console)]),
            Model(threshold=9).run.guarded(),
        ):
            raise OSError("模型")
        assert b"is off for the rest of this run" in console.buffer.getvalue()

    def test_another_model_is_left_alone_and_that_is_said(self):
        wrapped, unwrapped = (cache.CacheRun(cache.Settings(9)) for _ in range(2))
        assert instrument._forward(wrapped, lambda *args: args, (1, 2), {}) == (1, 2)
        unwrapped.report(None, None)
        assert "not MiniMax H3" in wrapped.fallback
        assert "no pass" in unwrapped.fallback

    def test_no_tensor_waits_for_the_garbage_collector(self):
        def alive():
            return sum(type(each) is torch.Tensor for each in gc.get_objects())

        gc.disable()
        self.addCleanup(gc.enable)
        model, before = Model(threshold=9), alive()
        for step in range(8):
            model.forward(1 - step / 8, 4, 10)
        assert alive() - before == 4  # two residuals, and the audio rows twice
        model.run.forget()
        assert alive() == before


class Tap(unittest.TestCase):
    def test_blocks_and_rows(self):
        assert tap.default_blocks(50) == [0, 5, 10, 20, 30, 40, 49]
        assert tap.default_blocks(25) == [0, 2, 5, 10, 15, 20, 24]
        assert (tap.spread(10, 2), tap.spread(2, 5)) == ([3, 6], [0, 1])
        assert {row % 27 for row in tap.spread(27 * 15 * 37, 111)} == set(range(27))  # a stride of 5 whole lines

    @mock.patch.object(row_order.RowOrder, "rows_of", lambda _, tokens, rotations: tokens)
    def test_a_step_is_its_own_pass_under_a_second_order_sampler(self):
        model = Model(tap.TapRun(tap.Settings(["video"], [0], [1], 1)))
        model.run._conditions = {"seed": 0}
        for sigma, first in [(1, 1), (0.625, 2), (0.5, 3), (0.5, 4), (0.25, 5)]:  # between, ahead, its own, between
            model.forward(sigma, first, 0)
        model.forward(0.5, 6, 0, cond=1)
        [(about, tensor)] = model.run._steps[1].captures
        assert (about["sigma"], tensor.item()) == (0.5, 5)

    def test_the_fingerprint_sees_quantised_weights_and_patches(self):
        from comfy_kitchen.tensor import QuantizedTensor

        def of(weight, **patches):
            weights = {"w": QuantizedTensor.from_float(weight, "TensorCoreFP8Layout")}
            model = SimpleNamespace(named_parameters=weights.items)
            return fingerprint.fingerprint(SimpleNamespace(model=model, backup={}, patches=patches))

        plain, tuned = of(torch.eye(16)), of(1 - torch.eye(16))
        weak, strong = (of(torch.eye(16), w=[(n, SimpleNamespace(weights=(torch.ones(2),)))]) for n in (0.5, 1.0))
        assert tuned["model"] != plain["model"] == weak["model"]
        assert len({each["patches"] for each in (plain, weak, strong)}) == 3


class Controls(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        self.source = torch.nn.functional.interpolate(torch.rand(2, 3, 24, 32), scale_factor=4).movedim(1, -1)

    def test_a_shuffled_latent_keeps_its_norm_and_spectrum(self):
        latent = torch.randn(1, 24, 2, 6, 8) + 1
        [[(_, extra)]] = controls.ScreentestShuffleReferences().make([[None, {"minimax_refs": [{"latent": latent}]}]])
        made = extra["minimax_refs"][0]["latent"]
        torch.testing.assert_close(made.norm(), latent.norm())
        torch.testing.assert_close(*(torch.fft.fftn(z, dim=(2, 3, 4)).abs() for z in (made, latent)), atol=1e-3, rtol=0)
        assert (made - latent).std() > 1

    def test_picture_controls_keep_the_shape_and_lose_the_content(self):
        make, other = controls.ScreentestImageControl().make, torch.rand(1, 50, 20, 3)
        made = {kind: make(self.source, kind, other)[0] for kind in ("neutral", "blurred", "unrelated")}
        assert all(
            each.shape == self.source.shape and (each - self.source).abs().mean() > 0.15 for each in made.values()
        )
        assert torch.equal(*(each.flatten(1, 2).sort(1).values for each in (made["neutral"], self.source)))

    def test_a_video_that_fades_in_still_gives_clouds(self):
        [made] = controls.ScreentestImageControl().make(torch.cat([self.source[:1] * 0, self.source]), "neutral")
        assert made[1].mean((1, 2)).std() < made[1].mean(2).std() / 2  # not one gradient from top to bottom

    def test_a_silent_video_has_a_silent_control(self):
        assert controls.ScreentestAudioControl().make(None, "neutral") == (None,)

    def test_sound_is_resampled_without_torchaudio_where_comfyui_can(self):
        audio = SimpleNamespace(resample=lambda wave, old, new: wave.repeat_interleave(new // old, -1))
        source = {"waveform": torch.zeros(1, 1, 4), "sample_rate": 2}
        other = {"waveform": torch.tensor([[[1.0, 2.0]]]), "sample_rate": 1}
        with mock.patch.dict(sys.modules, {"comfy.audio": audio, "torchaudio": None, "torchaudio.functional": None}):
            [made] = controls.ScreentestAudioControl().make(source, "unrelated", other)
        assert made["waveform"].tolist() == [[[1, 1, 2, 2]]]

    def test_sound_controls_keep_the_length_and_rate(self):
        source = {"waveform": torch.randn(1, 2, 3001), "sample_rate": 8000}
        for kind in ("neutral", "blurred", "unrelated"):
            [made] = controls.ScreentestAudioControl().make(
                source, kind, {"waveform": torch.randn(1, 1, 900), "sample_rate": 4000}
            )
            assert (made["waveform"].shape, made["sample_rate"]) == ((1, 2, 3001), 8000)
            assert (made["waveform"] - source["waveform"]).std() > 0.9


if __name__ == "__main__":
    assert "torchaudio" not in sys.modules  # newer hosts lack it, and the pack must load there
    unittest.main()
