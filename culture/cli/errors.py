"""How a command fails."""

# The exit status of a status command whose subject is down, as with systemctl.
NOT_RUNNING = 3


class CommandError(Exception):
    """Printed without a traceback. The message gives the cause and, if there is one, the cure."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class TablesUnavailable(CommandError):
    """The server's tables of work cannot be read. The message says why."""
