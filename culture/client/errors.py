"""The two ways in which a request fails."""

from culture.protocol.message import Message

_NO_MOTD = "422"


class Disconnected(Exception):
    """There is no connection, or it ended. What was asked may or may not have happened."""


class Refused(Exception):
    """What was asked did not happen, and asking again unchanged will not help by itself."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code
        self.text = text


def refusal_in(message: Message) -> Refused | None:
    """The error that ``message`` reports, if it is a FAIL or an error numeric."""
    command, params = message.command, message.params
    if command == "FAIL" and len(params) >= 3:
        return Refused(params[1], params[-1])
    if command.isdigit() and command[0] in "45" and command != _NO_MOTD:
        *subjects, text = params[1:] or (f"error {command}",)
        return Refused(command, f"{' '.join(subjects)}: {text}" if subjects else text)
    return None
