"""
Choosing which of a request's pictures go to the model as pictures.

A picture stays in the conversation, so one that the provider refuses can fail every later turn.
"""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from twisted.logger import Logger

from culture.backends.common.image_formats import size_of
from culture.contracts.optional import Image
from culture.protocol.files import IMAGE_TYPES

# Of one prompt. A program may echo them in one message, which is a third larger than they are.
MAX_TOTAL_BYTES = 15_000_000
MAX_SIDE = 8000

_log = Logger()


@dataclass(frozen=True)
class ImageLimits:
    """What a program and its provider take. The defaults suit a program that shrinks nothing."""

    max_bytes: int = 3_750_000  # Anthropic's limit, the lowest, is 5 MB in base64.
    types: frozenset[str] = IMAGE_TYPES


@dataclass(frozen=True)
class LoadedImage:
    """A picture that is whole, and within the limits."""

    path: Path
    type: str
    base64: str = field(repr=False)


def load_images(images: Sequence[Image], limits: ImageLimits) -> list[LoadedImage]:
    """Those that can be sent, in their order. This blocks."""
    loaded, room = [], MAX_TOTAL_BYTES
    for image in images:
        try:
            data = _read(image, limits, room)
        except (OSError, ValueError) as error:
            _log.info("{path} is not sent as an image: {error}", path=image.path, error=error)
        else:
            room -= len(data)
            loaded.append(LoadedImage(image.path, image.type, b64encode(data).decode()))
    return loaded


def _read(image: Image, limits: ImageLimits, room: int) -> bytes:
    if image.type not in limits.types:
        raise ValueError(f"the program takes no {image.type}")
    most = min(limits.max_bytes, room)
    with image.path.open("rb") as file:
        data = file.read(most + 1)
    if len(data) > most:
        raise ValueError(f"there is room for {most:,} bytes")
    if (size := size_of(data, image.type)) is None:
        raise ValueError("it is damaged")
    if max(size) > MAX_SIDE:
        raise ValueError(f"a side is over {MAX_SIDE:,} pixels")
    return data
