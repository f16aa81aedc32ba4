"""A checkpoint of 50,000 files, beside ``git status``."""

import tempfile
import time
from pathlib import Path
from statistics import median

from culture.harness.work.git import Git
from culture.harness.work.scanner import Scanner
from culture.harness.work.snapshots import SnapshotStore, Span
from tests.harness.work.repository import Repository

FILES = 50_000
REPEATS = 5


def timed(work, *arguments):
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def name(number):
    return f"part{number // 1000}/folder{number // 20}/file{number}.py"


def measure(rounds):
    with tempfile.TemporaryDirectory() as folder:
        repository = Repository(Path(folder, "project"))
        repository.git("config", "gc.auto", "0")
        for number in range(FILES):
            repository.write(name(number), f"value = {number}\n" * 50)
        repository.write(".gitignore", "*.pyc\nbuild/\n")
        repository.write("build/output", "ignored")
        # Git reads a file again for as long as it is no older than the index.
        time.sleep(1.1)
        repository.git("-c", "core.bigFileThreshold=1", "add", "-A")
        repository.commit()
        git = Git(repository.root)
        store = SnapshotStore(git, Path(folder, "checkpoints"))
        scanner = Scanner(git, store)

        def checkpoint():
            return store.save(scanner.take())

        first, before = timed(checkpoint)
        pairs = []
        for turn in range(rounds * REPEATS):
            for number in range(3):
                repository.write(name(number * 15_000 + turn), f"edited = {turn}\n")
            repository.write(f"part0/new{turn}.py", "new\n")
            (repository.root / name(FILES - 1 - turn)).unlink()
            status, _ = timed(git.run, "status")
            ours, after = timed(checkpoint)
            assert len(store.edits(Span(before, after))) == 5
            pairs.append((status, ours))
            before = after
    status, ours = map(median, zip(*pairs, strict=True))
    print(
        f"checkpoint {ours * 1000:.0f} ms, git status {status * 1000:.0f} ms, "
        f"ratio {ours / status:.2f}; the first checkpoint {first:.1f} s"
    )
