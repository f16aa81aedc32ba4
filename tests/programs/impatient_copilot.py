"""A Copilot session that waits for seconds where the real one waits for minutes."""

from culture.backends.copilot import backend

FACTORY = f"{__name__}:session"


def session(settings, host):
    from culture.backends.copilot import session as patient

    patient.BACKGROUND_SECONDS = 1
    patient.RATE_LIMIT_SECONDS = 2
    return backend.session(settings, host)
