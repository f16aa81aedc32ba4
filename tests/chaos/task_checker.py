"""The verdict on a night of tasks, from git and the wire alone."""

import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.chaos.checker import Verdict
from tests.chaos.task_project import CHECK

BRANCH = "refs/heads/culture/ready"


@dataclass(frozen=True)
class Added:
    """A task to which the server has given a number."""

    token: str
    number: int
    after: int | None = None
    is_shared: bool = False


def check_tasks(project, before, added, dropped, rows):
    """
    ``before`` is the person's files in the evening, and ``rows`` the server's list of tasks.

    ``dropped`` has the numbers of those that the person dropped, without those that come after.
    """
    verdict = Verdict(Counter(row["state"] for row in rows))
    faults, by_number = verdict.faults, {row["number"]: row for row in rows}
    gone = with_dependents(dropped, added)
    branch = _tasks_up_to(project, BRANCH) if _tips(project) else []
    shared = project.git("show", f"{BRANCH}:shared.txt").splitlines() if branch else []
    for task in added:
        row = by_number.pop(task.number, {})
        commits = [commit for commit, tokens in branch if task.token in tokens]
        is_kept, lines = task.number not in gone, shared.count(task.token)
        named = (row.get("evidence") or {}).get("commit")
        for fault, found in (
            ("lost", is_kept and not (commits and lines >= task.is_shared)),
            ("landed twice", len(commits) > 1 or lines > 1),
            ("dropped but on the branch", not is_kept and (commits or lines)),
            ("in another state", row.get("state") != ("ready" if is_kept else "dropped")),
            ("with evidence of another commit", is_kept and commits and named not in commits),
        ):
            if found:
                faults[fault].append(task.token)
    for number in by_number:
        faults["listed but never added"].append(str(number))
    for commit, tokens in branch:
        if len(tokens) != 1:
            faults["commits that are not one task"].append(commit)
    for commit in commits_ever_landed(project):
        if not _passes(project, commit):
            faults["commits that fail the check"].append(commit)
    now = project.persons_files()
    for name in sorted(before | now):
        if before.get(name) != now.get(name):
            faults["of the person's files changed"].append(name)
    return verdict


def with_dependents(numbers, added):
    found = set(numbers)
    for task in added:
        if task.after in found:
            found.add(task.number)
    return found


def commits_ever_landed(project):
    """With those that a drop has since replaced."""
    tips = "".join(f"{tip}\n" for tip in _tips(project))
    return project.git("rev-list", "--stdin", "^main", given=tips).split()


def _tips(project):
    exists = project.git("for-each-ref", BRANCH)
    return project.git("log", "--walk-reflogs", "--format=%H", BRANCH).split() if exists else []


def _tasks_up_to(project, tip):
    """Each commit, and the tasks whose files it changes. Its message is not taken on trust."""
    log = project.git("log", "--format=%x00%H", "--name-only", "--no-renames", f"main..{tip}")
    return [
        (commit, [Path(name).name for name in names if name.startswith("done/")])
        for commit, *names in map(str.split, log.split("\0")[1:])
    ]


def _passes(project, commit):
    with tempfile.TemporaryDirectory() as folder:
        project.git("archive", f"--output={folder}/files.tar", commit)
        command = f"tar xf files.tar && {CHECK}"
        return not subprocess.run(command, shell=True, cwd=folder, capture_output=True).returncode
