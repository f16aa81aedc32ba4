"""One target under atheris, in a process of its own: engine NAME SECONDS DIRECTORY."""

import random
import sys
import traceback
from pathlib import Path
from zlib import crc32

import atheris

with atheris.instrument_imports(include=["culture"]):
    from tests.fuzz.target import text_of
    from tests.fuzz.test_targets import TARGETS

MAX_BYTES = 8192
HANG_SECONDS = 20


class Run:
    """It goes on after a finding, and keeps one input for each place that fails."""

    def __init__(self, target, directory):
        self._target, self._directory = target, directory
        self._open()
        self.seeds = self._case.seeds()
        self._renew()

    def check(self, data):
        self._left -= 1
        try:
            self._case.check(data)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-3:]
            path = self._directory / f"finding-{crc32(repr(place).encode()):08x}"
            if not path.exists():
                path.write_bytes(data)
                path.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")
                self._left = 0
        if self._left <= 0:
            self._renew()

    def mutate(self, data, max_bytes, seed):
        chance = random.Random(seed)
        if chance.random() < 0.3:
            return atheris.Mutate(data, max_bytes)
        changed = self._target.mutate(text_of(data), chance.choice(self.seeds), chance)
        return changed.encode()[:max_bytes]

    def _open(self):
        self._case, self._left = self._target(), self._target.lifetime
        self._case.setUp()

    def _renew(self):
        self._case.doCleanups()
        self._open()


def main(name, seconds, directory):
    run = Run(TARGETS[name], Path(directory))
    corpus = Path(directory, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(run.seeds):
        (corpus / str(number)).write_bytes(seed.encode())
    options = {
        "max_total_time": seconds,
        "max_len": MAX_BYTES,
        "timeout": HANG_SECONDS,
        "artifact_prefix": f"{directory}/finding-",
        "print_final_stats": 1,
    }
    arguments = [name, str(corpus), *(f"-{key}={value}" for key, value in options.items())]
    atheris.Setup(arguments, run.check, custom_mutator=run.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
