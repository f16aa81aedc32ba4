"""A real repository, as a person has it."""

import os
import subprocess
from pathlib import Path


class Repository:
    def __init__(self, root, *options):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", *options)

    def git(self, *arguments, given=None):
        command = ["git", "-c", "user.name=Ori", "-c", "user.email=ori@example.org", *arguments]
        done = subprocess.run(command, cwd=self.root, input=given, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def commit(self, files=None):
        for name, content in (files or {}).items():
            self.write(name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "work")

    def files(self):
        return contents(self.root, skip=".git")

    def internals(self):
        return contents(self.root / ".git")


def contents(root, skip=None):
    """Each folder, link and file below ``root``, with its bytes and whether it can be run."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [each for each in folders if each != skip]
        for path in (Path(folder, name) for name in folders + files):
            name = str(path.relative_to(root))
            if path.is_symlink():
                found[name] = os.readlink(path)
            elif path.is_dir():
                found[name] = None
            else:
                found[name] = path.read_bytes(), os.access(path, os.X_OK)
    return found


def lines(**changed):
    """Twenty numbered lines. ``at3="x"`` replaces the fourth."""
    return "".join(f"{changed.get(f'at{number}', number)}\n" for number in range(20))
