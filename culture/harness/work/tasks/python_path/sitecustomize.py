"""
Makes an editable install of the person's checkout load the task's checkout instead.

The project's own Python runs this as it starts. That may be an old one, and it has no Culture.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

_ORIGINAL = os.environ.get("CULTURE_REPOSITORY", "")
_CHECKOUT = os.environ.get("CULTURE_CHECKOUT", "")


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _moved(path: str) -> str:
    """The same place in the task's checkout, if the path is in the project's own source."""
    real = os.path.realpath(path)
    if not _is_within(real, _ORIGINAL) or _is_within(real, _CHECKOUT):
        return path
    # A virtualenv, or Python itself, may be in the person's checkout too.
    homes = {os.path.realpath(each) for each in (sys.prefix, sys.base_prefix)}
    if any(_is_within(real, each) and not _is_within(_ORIGINAL, each) for each in homes):
        return path
    rest = real[len(_ORIGINAL) :]
    return path if "site-packages" in rest.split(os.sep) else _CHECKOUT + rest


class _Redirector:
    """Corrects the answers of the import hooks that some editable installs use."""

    def __init__(self) -> None:
        self._hooks = [each for each in sys.meta_path if not _is_standard(each)]

    def find_spec(
        self, name: str, path: "list[str] | None" = None, target: None = None
    ) -> "ModuleSpec | None":
        for hook in self._hooks:
            spec = hook.find_spec(name, path, target)
            if spec and spec.origin and spec.origin.endswith(".py"):
                origin = _moved(spec.origin)
                if origin == spec.origin:
                    return None
                if not os.path.exists(origin):
                    raise ModuleNotFoundError(f"No module named {name!r}", name=name)
                return spec_from_file_location(name, origin)
        return None


def _is_standard(hook: object) -> bool:
    module = getattr(hook, "__module__", "")
    return module.startswith(("_frozen", "_distutils")) or not hasattr(hook, "find_spec")


def _run_the_hidden_one() -> None:
    """Python runs only the first sitecustomize on its path."""
    here = os.path.dirname(os.path.realpath(__file__))
    later = sys.path[[os.path.realpath(each) for each in sys.path].index(here) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", [p for p in later if os.path.realpath(p) != here])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if _ORIGINAL and _CHECKOUT:
        sys.path[:] = [_moved(each) if os.path.isabs(each) else each for each in sys.path]
        sys.meta_path.insert(0, _Redirector())  # type: ignore[arg-type]
    _run_the_hidden_one()
