import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from pslib.data.images import as_image, image_size, list_images, read_image, write_image
from pslib.errors import InputError

RGB = np.random.default_rng(0).integers(0, 6, (12, 20, 3), np.uint8) * 51
GREY = RGB[..., :1].repeat(3, axis=2)
# How a picture is stored so that each EXIF orientation shows it upright.
STORED = {
    2: np.fliplr,
    3: lambda rgb: np.rot90(rgb, 2),
    4: np.flipud,
    5: lambda rgb: rgb.swapaxes(0, 1),
    6: np.rot90,
    7: lambda rgb: np.rot90(rgb, 2).swapaxes(0, 1),
    8: lambda rgb: np.rot90(rgb, -1),
}


@pytest.mark.parametrize(
    ("name", "mode", "expected"),
    [
        ("zoë 走.PNG", "RGB", RGB),
        ("a.bmp", "RGB", RGB),
        ("a.png", "RGBA", RGB),
        ("a.png", "P", RGB),
        ("a.gif", "P", RGB),
        ("a.tif", "CMYK", RGB),
        ("a.png", "L", GREY),
        ("a.png", "LA", GREY),
    ],
)
def test_lossless_forms_give_the_same_pixels(tmp_path, name, mode, expected):
    Image.fromarray(expected).convert(mode).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), expected)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("expected", [RGB, GREY[..., 0]], ids=["colour", "grey"])
def test_sixteen_bits(tmp_path, suffix, expected):
    import cv2

    cv2.imwrite(
        str(tmp_path / f"a{suffix}"),
        (expected[..., ::-1] if expected.ndim == 3 else expected) * np.uint16(257),
    )
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), as_image(expected))


def test_cmyk_jpeg_is_not_inverted(tmp_path):
    Image.new("RGB", (16, 16), (200, 30, 90)).convert("CMYK").save(tmp_path / "a.jpg", quality=98)
    np.testing.assert_allclose(read_image(tmp_path / "a.jpg")[8, 8], (200, 30, 90), atol=3)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_pictures_are_as_a_viewer_shows_them(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation](RGB)).save(path, exif=exif, lossless=True)
    np.testing.assert_array_equal(read_image(path), RGB)
    assert image_size(path) == (20, 12)


def test_arrays_of_any_usual_type():
    opaque = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    for image in (RGB / 255, RGB.astype(int), RGB * np.uint16(257), opaque, Image.fromarray(RGB)):
        np.testing.assert_array_equal(as_image(image), RGB)
    for image in (RGB * 1.0, RGB[..., :2], RGB[:0], RGB * np.nan):
        with pytest.raises(InputError, match="an image"):
            as_image(image)


def test_bad_files_are_named(tmp_path):
    write_image(tmp_path / "good.png", RGB)
    good = (tmp_path / "good.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + good[24:29]
    huge = good[:12] + header + struct.pack(">I", zlib.crc32(header)) + good[33:]
    for content, cause in [(b"", "not an image"), (good[:-80], "cannot read"), (huge, "over the limit")]:
        (tmp_path / "bad.png").write_bytes(content)
        with pytest.raises(InputError, match=rf"bad\.png: .*{cause}"):
            read_image(tmp_path / "bad.png")


def test_stray_files_are_not_pictures(tmp_path):
    for name in ("b.JPG", "sub/a.png", "._b.JPG", "Thumbs.db", "notes.txt", ".cache/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == [tmp_path / "b.JPG", tmp_path / "sub/a.png"]
