"""The demo agent's workspace: a small git repository, so that a newcomer can try tasks."""

import shutil
from pathlib import Path

from culture.harness.work.git import Git, GitError

CHECK = "! grep -rn FIXME notes"

_FILES = {
    "README.md": "# Demo\n\nThe demo agent's project. Its check fails if a note says FIXME.\n",
    "notes/welcome.md": "The demo agent does a task by writing its text in a note.\n",
}
# The newcomer's git may know no identity, or may ask for a passphrase to sign with.
_COMMITTER = ("-c", "user.name=Culture", "-c", "user.email=culture@localhost")


def ensure_repository(workspace: Path) -> None:
    """Make ``workspace`` a repository, unless it is one. Without git, the demo only chats."""
    if (workspace / ".git").exists() or not workspace.is_dir():
        return
    git = Git(workspace)
    try:
        git.run("init", "--quiet", "--template=")
        git.run("symbolic-ref", "HEAD", "refs/heads/main")
        for name, text in _FILES.items():
            if not (path := workspace / name).exists():
                path.parent.mkdir(exist_ok=True)
                path.write_text(text)
        git.run("add", "--force", "culture.yaml", *_FILES)
        git.run(*_COMMITTER, "commit", "--quiet", "--no-gpg-sign", "-m", "Begin the demo project")
    except (GitError, OSError) as error:
        # Half a repository would keep the next `culture up` from making a whole one.
        shutil.rmtree(workspace / ".git", ignore_errors=True)
        print(f"The demo can chat, but cannot do tasks: {error}")
