"""The environment in which a program reaches the scripted model, and no real one."""

import os
from pathlib import Path

_XDG_FOLDERS = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}


def scrubbed_environment(home: Path) -> dict[str, str]:
    """An environment that holds no login, key or setting of the user's. Creates ``home``."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.environ.get("PATH", os.defpath),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        "DO_NOT_TRACK": "1",
        **{name: str(home / folder) for name, folder in _XDG_FOLDERS.items()},
    }


def claude_environment(url: str, home: Path) -> dict[str, str]:
    return {
        **scrubbed_environment(home),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
