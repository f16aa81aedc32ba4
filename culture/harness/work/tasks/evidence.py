"""What a commit does to the tests, and to the files that decide what the check does."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase

from culture.harness.wording import clip
from culture.harness.work.diffs import shown, summary_between
from culture.harness.work.git import Git, TooMuchOutput
from culture.protocol.tasks import Check, Evidence

LISTED = 8
_NAME_CHARACTERS = 100
_MAX_FILES = 500
_MAX_FILE_BYTES = 4 << 20
_MAX_LINE_CHARACTERS = 500
_CONFIG = """
    culture.yaml .worktreeinclude .gitattributes Makefile makefile GNUmakefile *.mk justfile
    Justfile Taskfile.y*ml .gitlab-ci.yml .travis.yml Jenkinsfile azure-pipelines.yml
    .pre-commit-config.yaml conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py
    pyproject.toml setup.cfg setup.py sitecustomize.py .coveragerc mypy.ini .mypy.ini ruff.toml
    .ruff.toml .flake8 package.json jest.config.* jest.setup.* vitest.config.* vite.config.*
    playwright.config.* cypress.config.* karma.conf.* .mocharc* tsconfig*.json eslint.config.*
    .eslintrc* deno.json* Cargo.toml build.rs nextest.toml go.mod .golangci.* pom.xml *.gradle
    *.gradle.kts build.sbt Rakefile .rspec spec_helper.rb test_helper.* phpunit.xml* composer.json
    CMakeLists.txt meson.build BUILD BUILD.bazel *.csproj *.runsettings mix.exs Package.swift
""".split()  # noqa: SIM905
_CONFIG_FOLDERS = (".github/workflows/", ".github/actions/", ".circleci/", ".cargo/")
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?\.\w+)$"
    r"|[._-](tests?|spec)\.\w+$|(Tests?|Spec)\.\w+$"
)
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|exs|c|cc|cpp)$")
# The name of a test is in the one group that matches.
_TEST = re.compile(
    r"\b(?:def|func|function) +((?:test|Test|Fuzz)\w*)"
    r"|^\s*[xf]?(?:it|test|specify|scenario)(?:\.\w+)*[ (]+(?:\"([^\"]+)|'([^']+)|`([^`]+))"
    r"|^\s*TEST(?:_[FP]|_CASE)?\(([^)]+)"
)
# In these languages a mark makes the next function a test.
_TEST_MARK = re.compile(
    r"^\s*(#\[(\w+::)*test\b|@(Parameterized)?Test\b|\[(Fact|Theory|Test\w*)\b)"
)
_FUNCTION = re.compile(r"\b(?:fn|fun|func|void|Task) +(\w+)")
_SKIP = re.compile(
    r"\b(mark\.(skip|skipif|xfail)|pytest\.(skip|xfail|importorskip)|skipTest|SkipTest)\b"
    r"|@(unittest\.)?(skip|skipIf|skipUnless|expectedFailure)\b|(^\s*|\.)(skip|todo) *= *[\"'(T]"
    r"|\b(it|test|describe|suite|context)\.(skip|skipIf|todo|only|fixme|failing)\b"
    r"|^\s*(xit|xtest|xdescribe|xcontext|fdescribe)\b|^\s*(skip|pending)( +[\"']|\(|\s*$)"
    r"|\b[tb]\.Skip(f|Now)?\(|#\[ignore\b|@(Disabled|Ignore)\b|\[Ignore\b|\bSkip *= *\""
    r"|markTest(Skipped|Incomplete)|XCTSkip|GTEST_SKIP|\bDISABLED_|@tag :skip"
)


def evidence_of(git: Git, commit: str, check: Check, folder: str = "") -> Evidence:
    """``folder`` is where the check runs, which its command may name files from."""
    parent = f"{commit}^"
    words = re.findall(r"[\w.@+/-]+", check.command)
    commanded = {os.path.normpath(os.path.join(folder, word)) for word in words}
    deleted, skipped, config, read = [], [], [], 0
    lost: list[tuple[str, str]] = []
    gained: Counter[str] = Counter()
    fields = iter(git.fields("diff-tree", "-r", "-z", "-M", "--name-status", parent, commit))
    for status in fields:
        old = next(fields)
        new = next(fields) if status.startswith("R") else old
        config += [name for name in {old, new} if name in commanded or _is_config(name)]
        if _TEST_FILE.search(old) and (status == "D" or _is_hidden(old, new)):
            deleted.append(old)
        elif _SOURCE.search(new) and (_TEST_FILE.search(new) or new.endswith(".rs")):
            if (read := read + 1) > _MAX_FILES:
                continue
            tests_before, skips_before = _tests_in(git, parent, old)
            tests, skips = _tests_in(git, commit, new)
            lost += [(old, name) for name in (tests_before - tests).elements()]
            gained += tests - tests_before
            skipped += [f"{new}: {name}" if name else new for name in skips - skips_before]
    for path, name in lost:
        gained[name] -= 1
        if gained[name] < 0:  # Otherwise it has moved to another file.
            deleted.append(f"{path}: {name}")
    if read > _MAX_FILES:
        deleted.insert(0, f"({read - _MAX_FILES:,} changed test files were not read)")
    changes = summary_between(git, parent, commit).changes
    return Evidence(commit, changes, check, _bounded(deleted), _bounded(skipped), _bounded(config))


def _is_config(path: str) -> bool:
    name = os.path.basename(path)
    return path.startswith(_CONFIG_FOLDERS) or any(fnmatchcase(name, each) for each in _CONFIG)


def _is_hidden(old: str, new: str) -> bool:
    """Whether a test file now has a name under which no runner finds it."""

    def marks(path: str) -> tuple[bool, ...]:
        name = os.path.basename(path)
        return bool(_TEST_FILE.search(name) or _TEST_FILE.search(path)), *(
            bool(pattern.search(name)) for pattern in (_TEST_FILE, _SOURCE)
        )

    return any(before and not after for before, after in zip(marks(old), marks(new), strict=True))


def _tests_in(git: Git, commit: str, path: str) -> tuple[Counter[str], Counter[str]]:
    """The names of a file's tests, and of those that it skips. No name means the whole file."""
    tests: Counter[str] = Counter()
    skips: Counter[str] = Counter()
    try:
        data = git.run(
            "cat-file", "blob", f"{commit}:{path}", accept=(0, 128), limit=_MAX_FILE_BYTES
        )
    except TooMuchOutput:
        return tests, skips
    current, is_marked, waiting_skips = "", False, 0
    for whole in data.decode(errors="replace").splitlines():
        line = whole[:_MAX_LINE_CHARACTERS]
        if line.lstrip().startswith(("//", "#")) and not line.lstrip().startswith("#["):
            continue
        is_marked = is_marked or bool(_TEST_MARK.search(line))
        if found := _TEST.search(line) or (_FUNCTION.search(line) if is_marked else None):
            current, is_marked = next(filter(None, found.groups())), False
            tests[current] += 1
            skips[current] += waiting_skips
            waiting_skips = 0
        if _SKIP.search(line):
            if not found and line.lstrip().startswith(("@", "#[", "[")):
                waiting_skips += 1
            else:
                skips[current if found or line[:1].isspace() else ""] += 1
    skips[""] += waiting_skips
    return tests, +skips


def _bounded(names: Iterable[str]) -> tuple[str, ...]:
    ordered = sorted(set(names))
    more = [f"and {len(ordered) - LISTED:,} more"] if len(ordered) > LISTED else []
    return (*(clip(shown(name), _NAME_CHARACTERS) for name in ordered[:LISTED]), *more)
