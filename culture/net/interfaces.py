"""The interface of a whole reactor."""

from twisted.internet.interfaces import (
    IReactorCore,
    IReactorFDSet,
    IReactorPluggableNameResolver,
    IReactorProcess,
    IReactorTCP,
    IReactorThreads,
    IReactorTime,
    IReactorUNIX,
)


class IReactor(
    IReactorCore,
    IReactorTime,
    IReactorThreads,
    IReactorTCP,
    IReactorUNIX,
    IReactorProcess,
    IReactorFDSet,
    IReactorPluggableNameResolver,
):
    """
    What each of Twisted's reactors for POSIX provides, for annotations.

    A part that needs only one of these, as most need only `IReactorTime`, names that one.
    """
