"""Removes checkouts and saved work that are no longer needed, and keeps to the limit on disk."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

from culture.harness.work.git import GitError
from culture.harness.work.tasks import files
from culture.harness.work.tasks.branch import READY_REF
from culture.harness.work.tasks.checkouts import TaskCheckout
from culture.harness.work.tasks.commands import end_abandoned_commands
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.records import Obstacle
from culture.harness.work.tasks.task_folder import REFS, TaskFolder
from culture.harness.work.tasks.working_tree import TooLarge, WorkingTree

DAY = 24 * 3600
IDLE_SECONDS = 7 * DAY
KEPT_SECONDS = 30 * DAY
MAX_BYTES = 20 << 30
MIN_FREE_BYTES = 512 << 20
_LONGEST_BRANCH = 10_000


def clean_up(project: Project) -> None:
    end_abandoned_commands(project)
    now = time.time()
    for task in _with_checkouts(project):
        standing = task.read()
        if standing.finished_at or now - standing.used_at > IDLE_SECONDS:
            _remove_checkout(project, task)
    for review in project.folder.glob("*/*/review"):
        if lock := files.try_lock(review.with_suffix(".lock")):
            with lock:
                if not _has_process(review):
                    WorkingTree(project, review).remove()
    _expire_refs(project, now)
    _expire_records(project, now)


def make_room(project: Project) -> None:
    """Remove idle checkouts, the oldest first, until another may be made."""
    tasks = sorted(_with_checkouts(project), key=lambda task: task.read().used_at)
    used = sum(task.read().size for task in tasks)
    while used >= MAX_BYTES or shutil.disk_usage(project.folder).free < MIN_FREE_BYTES:
        if not tasks:
            raise Obstacle(
                f"There is no room for another checkout in {project.folder}. Together they may "
                f"take {MAX_BYTES >> 30} GiB, and {MIN_FREE_BYTES >> 20} MiB must be free. "
                "Free some space, or lower `parallel_tasks`."
            )
        task = tasks.pop(0)
        size = task.read().size
        used -= size if _remove_checkout(project, task) else 0


def _with_checkouts(project: Project) -> list[TaskFolder]:
    return [TaskFolder(path.parent) for path in project.folder.glob("*/*/checkout")]


def _remove_checkout(project: Project, task: TaskFolder) -> bool:
    """One that is in use, or whose work cannot be saved, stays."""
    if not (lock := files.try_lock(task.lock)):
        return False
    with lock, suppress(TooLarge, GitError, OSError):
        if not _has_process(task.checkout):
            TaskCheckout(project.holding(lock.fileno()), task).remove()
            return True
    return False


def _has_process(folder: Path) -> bool:
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if Path(psutil.Process(pid).cwd()).is_relative_to(folder):
                return True
    return False


def _expire_records(project: Project, now: float) -> None:
    """Those of old checks, and of old commits that the branch does not lead to."""
    old = []
    for record in (*project.folder.glob("checks/*"), *project.folder.glob("commits/*")):
        with suppress(FileNotFoundError):
            if now - record.stat().st_mtime > KEPT_SECONDS:
                old.append(record)
    if old:
        listing = ("rev-list", "--ignore-missing", f"--max-count={_LONGEST_BRANCH}", READY_REF)
        needed = set(project.git.line(*listing, "--").split())
        for record in old:
            if record.name not in needed:
                record.unlink(missing_ok=True)


def _expire_refs(project: Project, now: float) -> None:
    names = project.git.line("for-each-ref", "--format=%(refname:lstrip=3)", REFS).split()
    for name in {os.path.dirname(name) for name in names}:
        task = TaskFolder(project.folder / name)
        finished_at = task.read().finished_at
        if not finished_at or now - finished_at < KEPT_SECONDS or task.checkout.exists():
            continue
        if lock := files.try_lock(task.lock):
            with lock:
                for ref in (task.given_ref, task.work_ref, task.commit_ref):
                    files.remove_stale_lock(project.git_directory / f"{ref}.lock")
                    project.git.holding(lock.fileno()).run("update-ref", "-d", ref)
                task.update(stacked="", conflicts=[], failure="")
