"""Why a connection failed, in words that a person can act on."""

from twisted.internet import error
from twisted.python.failure import Failure

_CAUSES: tuple[tuple[type[Exception], str], ...] = (
    (error.ConnectionRefusedError, "the connection was refused: is the server running?"),
    (error.DNSLookupError, "the host name was not found"),
    (error.TimeoutError, "the connection timed out"),
    (error.ConnectionDone, "the server closed the connection"),
    (error.ConnectionLost, "the connection was lost"),
)


def explain(failure: Failure, *, discreet: bool = False) -> str:
    """``discreet`` leaves out the text of an unknown error, which may quote a secret."""
    problem = failure.value
    for kind, cause in _CAUSES:
        if isinstance(problem, kind):
            return cause
    # Told by module, so that a plain connection need not import OpenSSL.
    library = type(problem).__module__.partition(".")[0]
    if library == "service_identity":
        return "TLS verification failed: the certificate is for another host name"
    if library == "OpenSSL":
        return _explain_tls(str(problem))
    return ("" if discreet else str(problem)) or type(problem).__name__


def _explain_tls(detail: str) -> str:
    if "certificate verify failed" in detail:
        return "TLS verification failed: the certificate is not trusted, or has expired"
    if "wrong version number" in detail or "record layer failure" in detail:
        return "TLS failed: that port does not speak TLS"
    return f"TLS failed: {detail}"
