"""The pixels of a `sensor_msgs/Image` or `CompressedImage`, as (height, width, 3) in RGB and uint8."""

import io
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, unknown

MOST_PIXELS = 4096 * 4096
ORDERS = {
    "rgb": (3, [0, 1, 2]),
    "bgr": (3, [2, 1, 0]),
    "rgba": (4, [0, 1, 2]),
    "bgra": (4, [2, 1, 0]),
    "mono": (1, [0] * 3),
}
"""The channels of a pixel, and where red, green and blue are."""
MOSAICS = ("rggb", "bggr", "gbrg", "grbg")
PAIRS = {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv"}
"""The bytes of two pixels."""
ENCODINGS = (*(f"{stem}{bits}" for stem in (*ORDERS, *(f"bayer_{m}" for m in MOSAICS)) for bits in (8, 16)), *PAIRS)
YUV_TO_RGB = np.array([[1.164, 1.164, 1.164], [0, -0.392, 2.017], [1.596, -0.813, 0]], np.float32)
"""ITU-R BT.601, with the limited range that USB cameras have."""


def pixels_of(message: Any) -> Array:
    return _raw(message) if hasattr(message, "encoding") else _compressed(message)


def _raw(message: Any) -> Array:
    encoding, height, width = message.encoding.lower(), message.height, message.width
    if encoding not in ENCODINGS:
        raise unknown("image encoding", message.encoding[:40], ENCODINGS)
    stem, depth = encoding.rstrip("816"), 2 if encoding.endswith("16") else 1
    channels = 2 if encoding in PAIRS else ORDERS[stem][0] if stem in ORDERS else 1
    data, row = np.frombuffer(message.data, np.uint8), width * channels * depth
    _require_size(height, width)
    if message.step < row or len(data) != height * message.step:
        raise UserError(f"{len(data):,} bytes in rows of {message.step} are no {width} × {height} image in {encoding}")
    # Of 16 bits, the high byte.
    planes = data.reshape(height, -1)[:, :row].reshape(height, width, channels, depth)[
        ..., 0 if message.is_bigendian else -1
    ]
    if encoding in PAIRS:
        return _from_pairs(planes[:, : width // 2 * 2].reshape(height, -1, 4), PAIRS[encoding])
    return planes[..., ORDERS[stem][1]] if stem in ORDERS else _from_mosaic(planes[..., 0], stem[-4:])


def _from_pairs(pairs: Array, order: str) -> Array:
    lumas, colour = pairs[..., order.index("y") :: 2], [pairs[..., order.index(name), None] for name in "uv"]
    yuv = np.stack(np.broadcast_arrays(lumas, *colour), -1) - np.array([16, 128, 128], np.float32)
    return (yuv @ YUV_TO_RGB).round().clip(0, 255).astype(np.uint8).reshape(len(pairs), -1, 3)


def _from_mosaic(mosaic: Array, order: str) -> Array:
    """One pixel for each four, since a policy sees far fewer anyway."""
    height, width = (side // 2 * 2 for side in mosaic.shape)
    corners = [divmod(order.index(colour), 2) for colour in "rgb"]
    return np.stack([mosaic[row:height:2, column:width:2] for row, column in corners], -1)


def _compressed(message: Any) -> Array:
    """JPEG and PNG hold their own order of colours, whatever `format` says."""
    try:
        from PIL import Image
    except ModuleNotFoundError:
        raise UserError("compressed images need: pip install pillow") from None
    try:
        with Image.open(io.BytesIO(message.data), formats=("JPEG", "PNG")) as picture:
            _require_size(picture.height, picture.width)
            if picture.mode.startswith("I"):  # 16 bits of grey, which Pillow would clip.
                return np.repeat((np.asarray(picture) >> 8).astype(np.uint8)[..., None], 3, -1)
            return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise UserError(f"an image of the format {message.format[:40]!r} is no whole JPEG or PNG") from None


def _require_size(height: int, width: int) -> None:
    if min(height, width) < 2 or height * width > MOST_PIXELS:
        raise UserError(f"an image of {width} × {height} is outside the limits: 2 × 2, and {MOST_PIXELS:,} pixels")
