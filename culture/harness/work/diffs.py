"""What a request changed, over all its spans: the counts, the list of files, and the patch."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from culture.config.secrets import masked
from culture.harness.wording import unmasked
from culture.harness.work.git import Git, TooMuchOutput
from culture.harness.work.merging import Clash, merged
from culture.harness.work.scanner import MAX_FILE_BYTES, Scanner
from culture.harness.work.snapshots import Entry, Omission, SnapshotStore, Span
from culture.protocol.steps import MAX_PATCH_BYTES, Changes, DiffReport, packed

_LISTED_FILES = 200
_NAMED = 10
_OMISSIONS = {
    Omission.LARGE: f"Left out, as larger than {MAX_FILE_BYTES >> 20} MiB",
    Omission.UNREADABLE: "Left out, as unreadable",
    Omission.REPOSITORY: "Left out, as repositories of their own",
}
_DIFF = ("diff-tree", "-r", "--find-renames")


@dataclass(frozen=True)
class Diff:
    """All that is told of a request's changes."""

    changes: Changes
    text: str
    parts: Sequence[str] = ()  # Of the packed patch. There are none if it is too large.
    masked: bool = False

    def reports(self, request: str, version: int) -> Iterator[DiffReport]:
        for part, data in enumerate(self.parts, 1):
            yield DiffReport(request, version, part, len(self.parts), data, self.masked)


class _Count(NamedTuple):
    paths: list[str]  # Two, if it was renamed.
    added: int
    removed: int
    is_binary: bool

    def __str__(self) -> str:
        lines = "binary" if self.is_binary else f"+{self.added} -{self.removed}"
        return f"{' => '.join(map(shown, self.paths))} {lines}"


def shown(path: str) -> str:
    """A file's name as one harmless line."""
    text = os.fsencode(path).decode(errors="backslashreplace")
    return unmasked(text).replace("\n", "\\n").replace("\t", "\\t")


def named(paths: Sequence[str]) -> str:
    more = f", and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    return ", ".join(map(shown, sorted(paths)[:_NAMED])) + more


def diff_of(
    store: SnapshotStore, scanner: Scanner, spans: Sequence[Span], secrets: Sequence[str]
) -> Diff:
    old, new = _net_change(store, spans)
    trees = store.tree_of(old), store.tree_of(new)
    counts = list(_counts(store.git.fields(*_DIFF, "--numstat", "-z", *trees)))
    snapshots = [(store.load(span.before), store.load(span.after)) for span in spans]
    changes = Changes(
        len(counts),
        sum(each.added for each in counts),
        sum(each.removed for each in counts),
        sum(scanner.count_commits(*pair) for pair in snapshots),
    )
    lines = _listed(counts)
    left_out = {item for pair in snapshots for each in pair for item in each.left_out.items()}
    for omission, heading in _OMISSIONS.items():
        if paths := [path for path, why in left_out if why == omission]:
            lines.append(f"{heading}: {named(paths)}.")
    root = Path(snapshots[-1][1].root)
    ignored = (path for path, why in left_out if why == Omission.IGNORED)
    if gone := [path for path in set(ignored) if not os.path.lexists(root / path)]:
        lines.append(f"Deleted, and not kept since git ignores them: {named(gone)}.")
    if scanner.directory != root:
        lines.append(f"Only {shown(os.path.relpath(scanner.directory, root))}/ is looked at.")

    # A binary file is compressed in a patch, where a secret in it could not be found.
    binary = (path for each in counts if each.is_binary for path in each.paths)
    entries = (entry for path in binary for entry in (old[path], new[path]) if entry)
    hides_binary = any(_masked(data, secrets) != data for data in map(store.read, entries))
    try:
        form = "--patch" if hides_binary else "--binary"
        exact = store.git.run(*_DIFF, "--patch", form, *trees, limit=MAX_PATCH_BYTES)
        patch = _masked(exact, secrets)
        return Diff(changes, "\n".join(lines), packed(patch), hides_binary or patch != exact)
    except (TooMuchOutput, ValueError):
        command = shlex.join(["git", f"--git-dir={store.path}", *_DIFF, "-p", "--binary", *trees])
        lines.append(f"The diff is too large to send. On the agent's machine, run: {command}")
        store.keep_with(spans[-1].after, trees)
        return Diff(changes, "\n".join(lines))


def summary_between(git: Git, old: str, new: str) -> Diff:
    """The counts and the list of files between two trees, with no patch."""
    counts = list(_counts(git.fields(*_DIFF, "--numstat", "-z", old, new)))
    added, removed = sum(each.added for each in counts), sum(each.removed for each in counts)
    return Diff(Changes(len(counts), added, removed), "\n".join(_listed(counts)))


def diff_between(git: Git, old: str, new: str, secrets: Sequence[str]) -> Diff:
    """The same with the patch, in which binary files are only named."""
    summary = summary_between(git, old, new)
    try:
        exact = git.run(*_DIFF, "--patch", old, new, limit=MAX_PATCH_BYTES)
        patch = _masked(exact, secrets)
        return Diff(summary.changes, summary.text, packed(patch), patch != exact)
    except (TooMuchOutput, ValueError):
        advice = f"The diff is too large to send. In the repository, run: git diff {old} {new}"
        return Diff(summary.changes, f"{summary.text}\n{advice}")


def _listed(counts: Sequence[_Count]) -> list[str]:
    lines = [str(each) for each in counts[:_LISTED_FILES]]
    if len(counts) > _LISTED_FILES:
        lines.append(f"and {len(counts) - _LISTED_FILES:,} more")
    return lines


def _net_change(
    store: SnapshotStore, spans: Sequence[Span]
) -> tuple[dict[str, Entry | None], dict[str, Entry | None]]:
    """Each path as the request found it and as it left it, without what others did in between."""
    old: dict[str, Entry | None] = {}
    new: dict[str, Entry | None] = {}
    for span in spans:
        for edit in store.edits(span):
            old.setdefault(edit.path, edit.old)
            so_far, new[edit.path] = new.get(edit.path, edit.old), edit.new
            with suppress(Clash):  # It built on another's lines, so a patch needs those too.
                new[edit.path] = merged(store, so_far, edit.old, edit.new)
    return old, new


def _counts(fields: list[str]) -> Iterator[_Count]:
    remaining = iter(fields)
    for line in remaining:
        added, removed, path = line.split("\t", 2)
        paths = [path] if path else [next(remaining), next(remaining)]
        if added == "-":
            yield _Count(paths, 0, 0, is_binary=True)
        else:
            yield _Count(paths, int(added), int(removed), is_binary=False)


def _masked(data: bytes, secrets: Sequence[str]) -> bytes:
    # A secret of several lines has a sign before each of them in a patch.
    lines = [line for secret in secrets for line in (secret, *secret.splitlines())]
    return os.fsencode(masked(os.fsdecode(data), lines))
