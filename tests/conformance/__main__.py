"""Run irctest's server tests, and compare those that pass with passing.txt."""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
PASSING = HERE / "passing.txt"
SELECTION = "not implementation-specific and not deprecated and not strict"


def run(irctest, jobs):
    """The names of the tests, under "passed", "skipped" and "failed"."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        command = [sys.executable, "-m", "pytest", "irctest/server_tests", "-q", "--tb=short"]
        command += ["--controller", "culture_controller", "-m", SELECTION, f"--junitxml={report}"]
        command += [f"--numprocesses={jobs}", "--timeout=60", "-pno:twisted", "-pno:cacheprovider"]
        subprocess.run(command, cwd=irctest, env={**os.environ, "PYTHONPATH": str(HERE)})
        if not report.exists():
            sys.exit("irctest did not run.")
        outcomes = defaultdict(set)
        for case in ElementTree.parse(report).iter("testcase"):
            marks = {child.tag for child in case}
            failed = marks & {"failure", "error"}
            outcome = "failed" if failed else "skipped" if "skipped" in marks else "passed"
            group = case.get("classname").removeprefix("irctest.server_tests.")
            outcomes[outcome].add(f"{group}.{case.get('name')}")
        return outcomes


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("irctest", type=Path, help="a checkout of progval/irctest")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--update", action="store_true", help="rewrite passing.txt")
    arguments = parser.parse_args()
    if not (arguments.irctest / "irctest/server_tests").is_dir():
        parser.error(f"{arguments.irctest} is not a checkout of irctest")
    outcomes = run(arguments.irctest, arguments.jobs)
    if arguments.update:
        PASSING.write_text("".join(f"{name}\n" for name in sorted(outcomes["passed"])))
    expected = set(PASSING.read_text().splitlines())
    lost = (expected - outcomes["passed"]) | outcomes["failed"]
    for name in sorted(lost):
        print(f"Does not pass: {name}")
    for name in sorted(outcomes["passed"] - expected):
        print(f"Passes, but is not listed (use --update): {name}")
    print(", ".join(f"{len(outcomes[each])} {each}" for each in ("passed", "skipped", "failed")))
    return 1 if lost else 0


sys.exit(main())
