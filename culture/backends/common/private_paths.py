"""The files that hold other sessions' words, which a model must not read unasked."""

from collections.abc import Iterable, Mapping
from pathlib import Path


def program_folder(environment: Mapping[str, str], variable: str, default: str) -> Path:
    """The folder that ``variable`` names, or else ``default`` under the program's HOME."""
    home = Path(environment.get("HOME") or Path.home())
    return Path(environment.get(variable) or home / default).resolve()


def outermost(paths: Iterable[Path]) -> list[Path]:
    """The real paths, without those that lie inside another."""
    real = {path.resolve() for path in paths}
    return sorted(path for path in real if real.isdisjoint(path.parents))


def holds_any(directory: Path, paths: Iterable[Path]) -> bool:
    """Whether a search of ``directory`` would come upon one of ``paths``."""
    return any(path.resolve().is_relative_to(directory.resolve()) for path in paths)
