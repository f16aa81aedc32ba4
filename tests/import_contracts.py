"""The types of contract for import-linter that pyproject.toml names."""

import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from unittest.mock import patch

import grimp
from importlinter import Contract, ContractCheck, output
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


class NoCircles(Contract):
    """No module imports itself through others, even inside a function or only for its types."""

    def check(self, graph, verbose):
        imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"circle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(reversed(check.metadata["circle"])))
