"""Images as a person sees them: upright, in RGB, on white where they are transparent."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from viqar_eval.errors import InputError
from viqar_eval.files import StrPath

MAX_PIXELS = 80_000_000

ImageLike = StrPath | Image.Image


def load_image(source: ImageLike) -> Image.Image:
    """The picture in RGB, turned as its EXIF orientation asks. Boxes are in the coordinates of the result."""
    if isinstance(source, Image.Image):
        return as_rgb(source)
    with opened(source) as image:
        return as_rgb(image)


def check_image(path: StrPath) -> None:
    """Raise as `load_image` would, at a fraction of its cost: a JPEG is decoded at an eighth of its size."""
    with opened(path) as image:
        image.draft(None, (1, 1))
        image.load()


@contextmanager
def opened(path: StrPath) -> Iterator[Image.Image]:
    """An image that is not yet decoded. A failure to decode it inside the block is an `InputError` too."""
    too_large = InputError(f"{path}: it has more than {MAX_PIXELS:,} pixels; make it smaller")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: it is not an image, or not of a kind that Pillow reads") from error
    except (OSError, SyntaxError) as error:  # Pillow reports a damaged PNG as a SyntaxError.
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or f'the image is damaged ({error})'}") from error


def as_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it to white.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
