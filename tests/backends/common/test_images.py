"""Which pictures go to a model as pictures."""

import random
import struct
import tempfile
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common.image_formats import size_of
from culture.backends.common.images import MAX_SIDE, ImageLimits, load_images
from culture.contracts.optional import Image
from culture.testing.pictures import png

_FRAME = b"\xff\xc0" + struct.pack(">HBHH", 7, 8, 2, 3)
_LOSSLESS = b"WEBPVP8L" + struct.pack("<IBIx", 5, 0x2F, 2 | 1 << 14)
THREE_BY_TWO = {
    "image/png": png(3, 2),
    "image/jpeg": b"\xff\xd8" + _FRAME + b"\xff\xda\0\2data\xff\xd9",
    "image/gif": b"GIF89a" + struct.pack("<HH", 3, 2) + b"data\0;",
    "image/webp": b"RIFF" + struct.pack("<I", len(_LOSSLESS)) + _LOSSLESS,
}


class FormatTests(SynchronousTestCase):
    def test_a_whole_picture_has_a_size_and_one_that_is_cut_short_has_none(self):
        for type, data in THREE_BY_TWO.items():
            self.assertEqual(size_of(data, type), (3, 2), type)
            self.assertEqual({size_of(data[:end], type) for end in range(len(data))}, {None}, type)

    def test_damage_never_raises_and_a_png_shows_any(self):
        chance = random.Random(20)
        for type, data in list(THREE_BY_TWO.items()) * 300:
            damaged = bytearray(data)
            damaged[chance.randrange(len(data))] ^= chance.randrange(1, 256)
            size = size_of(bytes(damaged), type)
            self.assertTrue(size is None or (type != "image/png" and all(size)))


class LoadingTests(SynchronousTestCase):
    def test_what_a_provider_would_refuse_is_left_out(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        files = {"cut": png(3, 2)[:-1], "wide": png(MAX_SIDE + 1, 1), "heavy": png(200, 200)}
        for name, data in (files | {"fine": png(3, 2)}).items():
            (folder / name).write_bytes(data)
        images = [Image(folder / name, "image/png") for name in (*files, "gone", "fine")]
        loaded = load_images(images, ImageLimits(max_bytes=100_000))
        self.assertEqual([each.path.name for each in loaded], ["fine"])
