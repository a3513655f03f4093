"""A lab's own metric for image-to-video: does the clip start on the picture that it was given?

It prints the correlation between the first frame and the input picture that it is most like, from -1 to 1.
Run it with a Python that has av, numpy and Pillow, as screentest's own does:

    [metrics.first_frame]
    command = ["python", "tools/first_frame.py"]
    worse = "lower"
"""

import json
import sys
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
SIDE = 128


def likeness(frame: Image.Image, path: str) -> float:
    with Image.open(path) as picture:
        # ComfyUI's nodes crop a start picture about its centre to fit the clip.
        given = ImageOps.fit(ImageOps.exif_transpose(picture).convert("RGB"), frame.size)
    ours, theirs = (np.asarray(each.resize((SIDE, SIDE)), float) for each in (frame, given))
    ours, theirs = (each - each.mean(axis=(0, 1)) for each in (ours, theirs))
    return float((ours * theirs).sum() / (np.linalg.norm(ours) * np.linalg.norm(theirs) or 1))


def main() -> None:
    render = json.load(sys.stdin)
    if not (pictures := [path for path in render["inputs"] if Path(path).suffix.lower() in PICTURES]):
        sys.exit("the workflow loads no picture from inputs/")
    with av.open(render["clip"]) as clip:
        frame = Image.fromarray(next(clip.decode(video=0)).to_ndarray(format="rgb24"))
    print(round(max(likeness(frame, path) for path in pictures), 4))


if __name__ == "__main__":
    main()
