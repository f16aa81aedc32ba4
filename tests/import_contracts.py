"""A type of contract for import-linter, which pyproject.toml names."""

import sys
from pathlib import Path
from unittest.mock import patch

import grimp
from importlinter.contracts.forbidden import ForbiddenContract


class ForbiddenWithPlugins(ForbiddenContract):
    """
    A ``forbidden`` contract that also knows the files in twisted/plugins, as ``plugins``.

    They cannot be a root package: the name ``twisted.plugins`` leads to Twisted's own folder.
    """

    def check(self, graph, verbose):
        with patch.object(sys, "path", [str(Path("twisted").resolve()), *sys.path]):
            graph = grimp.build_graph("culture", "plugins", cache_dir=None)
        return super().check(graph, verbose)
