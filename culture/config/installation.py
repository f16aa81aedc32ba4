"""
Commands that fit the way in which Culture was installed.

Culture is on no package index, and its ``culture`` command is not always on the PATH.
"""

import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

_DISTRIBUTION = "txculture"


def culture_command() -> str:
    """What runs this copy of Culture, in a shell that has this process's PATH."""
    # After `pip install --user`, the script is not beside Python.
    for script in (Path(sys.executable).with_name("culture"), Path(sys.argv[0]).absolute()):
        if script.name == "culture" and script.is_file():
            found = shutil.which("culture")
            return "culture" if found and script.samefile(found) else shlex.quote(str(script))
    return shlex.join([sys.executable, "-P", "-m", "culture"])


def extra_command(extra: str) -> str:
    """The command that adds the packages of an extra, and leaves Culture itself as it is."""
    if requirements := _requirements(extra):
        return f"{_installer()} {shlex.join(requirements)}"
    # This is a clone that was never installed, or that has gained the extra since.
    clone = Path(__file__).resolve().parents[2]
    return f"{_installer()} --editable {shlex.quote(f'{clone}[{extra}]')}"


def _requirements(extra: str) -> list[str]:
    from importlib import metadata  # It is large, and only an error message needs it.

    try:
        declared = metadata.requires(_DISTRIBUTION) or []
    except metadata.PackageNotFoundError:
        return []
    parts = (each.partition(";") for each in declared)
    return [name.strip() for name, _, marker in parts if marker.strip() == f'extra == "{extra}"']


def _installer() -> str:
    """The start of a command that installs packages for this Python."""
    prefix, python = Path(sys.prefix), shlex.quote(sys.executable)
    if (prefix / "pipx_metadata.json").exists():
        return f"pipx inject {shlex.quote(prefix.name)}"  # pipx keeps these when it reinstalls.
    if find_spec("pip") is not None:
        return f"{python} -m pip install"
    settings = prefix / "pyvenv.cfg"
    if settings.exists() and b"\nuv = " in settings.read_bytes():
        return f"uv pip install --python {python}"
    return f"{python} -m ensurepip && {python} -m pip install"
