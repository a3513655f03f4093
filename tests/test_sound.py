import numpy as np
import pytest

from screentest.measure.meters.sound.track import measure_sound
from screentest.media.decode import Clip, sound
from tests.support.clips import RATE, tone, walkers, write_clip
from tests.support.commands import shared


def music(phases=(0, 0, 0), bass=1.0):
    return (
        tone(2, 110, 0.2 * bass, phase=phases[0])
        + tone(2, 660, 0.1, phase=phases[1])
        + tone(2, 3100, 0.03, phase=phases[2])
    )


def compared(lab, variant):
    clips = (write_clip(lab.folder / f"{n}.mp4", walkers(4), track) for n, track in enumerate((music(), variant)))
    return lab("compare", *clips, "--json").json


@pytest.mark.parametrize("gain", [0.833, 0.5])
def test_a_loss_of_level_stands_out_and_is_no_change_of_spectrum(lab, gain):
    pair = compared(lab, music() * gain)["pair"]
    assert pair["audio_rms_ratio"] == pytest.approx(gain, abs=0.005)
    assert pair["loudness_change_lu"] == pytest.approx(20 * np.log10(gain), abs=0.1)
    assert pair["spectral_distance_db"] < 0.5
    [finding] = pair["findings"]
    assert "quieter" in finding


@pytest.mark.parametrize(
    "variant", [-music(), music(phases=(1, 2, 3)), music() * [[1], [-1]]], ids=["inverted", "shifted", "one-side"]
)
def test_a_change_of_phase_does_not(lab, variant):
    pair = compared(lab, variant)["pair"]
    assert (pair["audio_identical"], pair["findings"]) == (False, [])


def test_lost_bass_is_named_by_its_band(lab):
    result = compared(lab, music(bass=0.1))
    assert result["baseline"]["audio"]["bands_db"]["low"] == pytest.approx(10 * np.log10(0.2**2 / 2), abs=0.2)
    assert result["pair"]["band_changes_db"]["low"] == pytest.approx(-20, abs=0.5)
    assert ["low" in finding for finding in result["pair"]["findings"] if "band" in finding] == [True]


def test_a_dropout_is_placed_in_time(lab):
    variant = music()
    variant[:, RATE : RATE * 13 // 10] = 0
    result = compared(lab, variant)
    assert result["baseline"]["audio"]["dropouts"] == []
    assert result["variant"]["audio"]["dropouts"] == [pytest.approx({"start_s": 1.0, "seconds": 0.3}, abs=0.06)]
    assert "loses its sound" in result["pair"]["findings"][-1]


@pytest.mark.parametrize(
    ("name", "lufs"),
    [
        ("h3_clockfox_t2v", -22.1),
        ("pairs/h3_clockfox_t2v.turbo", -17.8),
        ("h3_clockfox_i2v", -32.8),
        ("pairs/h3_clockfox_i2v.turbo", -31.1),
    ],
)
def test_loudness_matches_the_published_values(name, lufs):
    assert measure_sound(sound(Clip.of(shared(f"clips/{name}.mp4")))).loudness_lufs == pytest.approx(lufs, abs=0.1)
