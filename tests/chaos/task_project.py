"""The person's repository for a night of tasks, with work of every kind that is not committed."""

import subprocess

from tests.chaos.processes import environment

CHECK = "sh check.sh"
FILES = {
    "check.sh": """\
! grep -rE '^(broken|<<<<<<<|>>>>>>>)' done shared.txt || exit 1
for needed in $(sed -n 's/^needs //p' done/*); do test -f "done/$needed" || exit 1; done
""",
    "done/README": "Each task leaves a file here.\n",
    "shared.txt": "Some tasks add a line here.\n",
    "notes.txt": "committed\n",
    ".gitignore": ".env\n",
}
# All else in .git is the person's, and so is a lock that is left there.
CULTURES_OWN = ("objects", "refs/culture", "refs/heads/culture", "logs/refs/heads/culture")


class Project:
    """``directory`` may have files already, which go into the first commit."""

    def __init__(self, directory):
        self.directory = directory
        for name, text in FILES.items():
            self.write(name, text)
        self.git("init", "-q", "--initial-branch=main")
        self.git("config", "user.name", "Ori")
        self.git("config", "user.email", "ori@example.com")
        self.git("add", ".")
        self.git("commit", "-qm", "Begin")
        self.git("branch", "experiment")
        self.write("notes.txt", "stashed\n")
        self.git("stash", "-q")
        self.write("notes.txt", "staged\n")
        self.git("add", "notes.txt")
        self.write("notes.txt", "staged\nand then not\n")
        self.write("shared.txt", FILES["shared.txt"] + "The person's own line.\n")
        self.write("untracked.txt", "no end of line\r\nhere")
        self.write(".env", "IGNORED=yes\n")

    def write(self, name, text):
        (path := self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    def git(self, *words, given=None):
        where = {"cwd": self.directory, "env": environment(self.directory.parent)}
        return subprocess.check_output(["git", *words], input=given, text=True, timeout=60, **where)

    def persons_files(self):
        """The bytes and mode of each file, with the index, stash, config and branches in .git."""
        skipped = [self.directory / ".git" / name for name in CULTURES_OWN]
        return {
            str(path.relative_to(self.directory)): (path.read_bytes(), path.stat().st_mode)
            for path in self.directory.rglob("*")
            if path.is_file() and not any(map(path.is_relative_to, skipped))
        }
