"""The same picture, encoded with different colour matrices."""

import json

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

COLOURS = [(191, 191, 0), (0, 191, 191), (0, 191, 0), (191, 0, 191), (191, 0, 0), (0, 0, 191)]
BARS = np.tile(np.repeat(np.array(COLOURS, np.uint8), 48, axis=0), (32, 1, 1))
# Each has the matrix that it is converted with, the number that it is tagged with, its format and its range.
CODINGS = {
    "601": (Colorspace.ITU601, 6, "yuv444p", ColorRange.MPEG),
    "709": (Colorspace.ITU709, 1, "yuv444p", ColorRange.MPEG),
    "untagged": (Colorspace.ITU601, 2, "yuv420p", ColorRange.MPEG),
    "subsampled": (Colorspace.ITU709, 1, "yuv420p", ColorRange.MPEG),
    "full": (Colorspace.ITU709, 1, "yuv444p", ColorRange.JPEG),
    "2020": (Colorspace.BT2020, 9, "yuv444p10le", ColorRange.MPEG),
    "2020 constant": (Colorspace.BT2020, 10, "yuv444p", ColorRange.MPEG),
    "ycgco": (Colorspace.ITU601, 8, "yuv444p", ColorRange.MPEG),
    "mistagged": (Colorspace.ITU601, 1, "yuv444p", ColorRange.MPEG),
}


def bars(lab, coding):
    if coding == "rgb":
        Image.fromarray(BARS).save(path := lab.folder / "rgb.png")
        return path
    matrix, tag, pix_fmt, levels = CODINGS[coding]
    with av.open(str(path := lab.folder / f"{coding}.mp4"), "w") as container:
        video = container.add_stream("libx264", rate=24, options={"qp": "0"})
        video.height, video.width, video.pix_fmt = *BARS.shape[:2], pix_fmt
        video.colorspace, video.color_range = tag, levels
        frame = av.VideoFrame.from_ndarray(BARS, format="rgb24")
        frame = frame.reformat(format=pix_fmt, dst_colorspace=matrix, dst_color_range=levels)
        container.mux([*video.encode(frame), *video.encode()])
    return path


def compared(lab, a, b):
    return lab("compare", bars(lab, a), bars(lab, b), "--store", "store", "--json").json["pair"]


@pytest.mark.parametrize(
    ("a", "b"), [("601", "709"), ("709", "untagged"), ("rgb", "subsampled"), ("2020", "709"), ("full", "2020 constant")]
)
def test_only_rounding_is_left_between_two_matrices(lab, a, b):
    pair = compared(lab, a, b)
    assert pair["psnr_db"] is None or pair["psnr_db"] > 48
    assert pair["ssim"] > 0.998
    assert not pair["video_identical"]
    assert pair["harm"]["findings"] == []


def test_a_matrix_that_cannot_be_read_is_refused(lab):
    assert "its colour matrix cannot be read" in lab("analyze", bars(lab, "ycgco"), status=2).err


def test_equal_planes_under_another_tag_are_another_picture(lab):
    pair = compared(lab, "601", "mistagged")
    assert not pair["video_identical"]
    assert pair["psnr_db"] < 35


@pytest.mark.parametrize(("other", "is_kept"), [("untagged", True), ("709", False)])
def test_an_earlier_result_is_kept_only_if_its_clips_share_a_matrix(lab, other, is_kept):
    compared(lab, "601", other)
    [entry] = (path for path in lab.folder.glob("store/measurements/*") if "distance" in path.read_text())
    [result] = (record := json.loads(entry.read_text()))["by_key"].values()
    entry.write_text(json.dumps({**record, "by_key": {"distance.1(shape.1())": {**result, "psnr_db": 26.8}}}))
    assert (compared(lab, "601", other)["psnr_db"] == 26.8) == is_kept
