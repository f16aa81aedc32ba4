"""Fuzz each target for a while, one at a time."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz.test_targets import TARGETS


def fuzz(name, seconds):
    """Whether nothing was found. Otherwise its folder is kept."""
    directory = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
    with (directory / "log").open("w") as log:
        status = subprocess.call(
            [sys.executable, "-m", "tests.fuzz.engine", name, str(seconds), directory],
            env=os.environ | {"TMPDIR": str(directory)},
            stdout=log,
            stderr=log,
        )
    output = (directory / "log").read_text(errors="replace")
    executions = re.search(r"number_of_executed_units: (\d+)", output)
    findings = len({path.stem for path in directory.glob("finding-*")})
    if executions is None or status or findings:
        print(f"{name:10} FAILED with {findings} findings: see {directory}", flush=True)
        return False
    print(f"{name:10} {int(executions[1]):9,} executions", flush=True)
    shutil.rmtree(directory)
    return True


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=45, help="for each target")
    parser.add_argument("names", nargs="*", help=f"all, or some of: {' '.join(TARGETS)}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    os.nice(10)
    clean = [fuzz(name, options.seconds) for name in options.names or TARGETS]
    return not all(clean)


if __name__ == "__main__":
    sys.exit(main())
