"""Still pictures, read as a viewer shows them: 8-bit RGB, turned by their EXIF orientation."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from pslib.data.files import atomic, require_file
from pslib.errors import InputError

MAX_PIXELS = 120_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".ppm", ".pgm"),
)
# Named, so that a file's content cannot choose a reader that runs another program (EPS).
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")


def read_image(path: str | Path) -> np.ndarray:
    """(height, width, 3) uint8. Transparent areas are white."""
    with _opened(Path(path)) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):
            return as_image(np.asarray(image).clip(0, 65535).astype(np.uint16))
        if image.mode == "F":
            return as_image(np.asarray(image))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.array(image.convert("RGB"))


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as a viewer shows them."""
    with _opened(path) as image:
        # Pillow has already turned a TIFF's size.
        sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if sideways else image.size


def as_image(image: np.ndarray | Image.Image | str | Path) -> np.ndarray:
    """A path, or a grey, RGB or RGBA array (8-bit, 16-bit, or floats from 0 to 1) -> RGB uint8."""
    if isinstance(image, str | Path):
        return read_image(image)
    if isinstance(image, Image.Image):
        image = ImageOps.exif_transpose(image).convert("RGBA")
    array = np.asarray(image)
    shape = array.shape
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or array.size == 0:
        raise InputError(f"an image must have the shape (height, width, 3), not {shape}")
    check_pixels(array.shape[1], array.shape[0], "the image")
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    elif array.dtype != np.uint8:
        top = 1 if array.dtype.kind in "fb" else 255
        if array.dtype.kind not in "fbiu" or not (array.min() >= 0 and array.max() <= top):
            raise InputError(f"an image of {array.dtype} must hold numbers from 0 to {top}; or give uint8")
        array = np.rint(array * (255 / top)).astype(np.uint8)
    if array.shape[2] == 4:
        opacity = array[..., 3:] / np.float32(255)
        array = np.rint(array[..., :3] * opacity + 255 * (1 - opacity)).astype(np.uint8)
    return np.ascontiguousarray(array if array.shape[2] == 3 else array.repeat(3, axis=2))


def write_image(path: str | Path, rgb: np.ndarray) -> None:
    if not is_image(Path(path)):
        raise InputError(f"{path}: a picture's name must end in .png, .jpg or the like")
    with atomic(path) as temporary:
        Image.fromarray(rgb).save(temporary, quality=92)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_images(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """The images in and under a folder, by name. Hidden files and folders are not the user's pictures."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files if name[0] != "." and name.lower().endswith(suffixes)]
    return sorted(found)


def check_pixels(width: int, height: int, what: object) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{what}: {width}×{height} is over the limit of {MAX_PIXELS:,} pixels")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about size, which has its own limit, and odd EXIF
            image = Image.open(path, formats=_FORMATS)
        with image:
            check_pixels(*image.size, path)
            yield image
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: over the limit of {MAX_PIXELS:,} pixels") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: not an image in a known format ({', '.join(_FORMATS)})") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"{path}: cannot read the image: {error}") from None
