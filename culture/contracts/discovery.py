"""Finding the installed backends."""

from twisted.plugin import getPlugins

from culture.contracts.interfaces import BackendError, IBackend


def installed_backends() -> dict[str, IBackend]:
    return {backend.name: backend for backend in getPlugins(IBackend)}


def option_names() -> dict[str, frozenset[str]]:
    """The keys of culture.yaml that each installed backend reads."""
    return {name: backend.option_names for name, backend in installed_backends().items()}


def find_backend(name: str) -> IBackend:
    backends = installed_backends()
    if name not in backends:
        raise BackendError(
            f"there is no backend {name!r}; use one of {', '.join(sorted(backends))}"
        )
    return backends[name]
