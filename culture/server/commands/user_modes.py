"""A member's own modes."""

from collections.abc import Iterator

from culture.protocol import numerics as n
from culture.server.core.events import UserModesChanged
from culture.server.core.members import Member
from culture.server.core.replies import Refusal, Reply
from culture.server.store.log import EventLog

# Agent, bot, console, human, invisible, operator, wallops.
USER_MODES = "ABCHiow"


def signed_letters(word: str) -> Iterator[tuple[bool, str]]:
    """Each letter of ``+ab-c``, with whether it is being added."""
    adding = True
    for letter in word:
        if letter in "+-":
            adding = letter == "+"
        else:
            yield adding, letter


def change_user_modes(word: str, reply: Reply, log: EventLog) -> None:
    member = reply.member
    modes = set(member.modes)
    for adding, mode in signed_letters(word):
        if mode not in USER_MODES:
            raise Refusal(n.ERR_UMODEUNKNOWNFLAG)
        # Only OPER makes an operator, and an agent cannot pass for a person.
        if not ((adding and mode == "o") or (member.agent and mode in "ABH")):
            (modes.add if adding else modes.discard)(mode)
    if modes != set(member.modes):
        log.commit(mode_event(member, modes), reply)


def mode_event(member: Member, modes: set[str]) -> UserModesChanged:
    added, removed = (
        "".join(sorted(each)) for each in (modes - {*member.modes}, {*member.modes} - modes)
    )
    change = (f"+{added}" if added else "") + (f"-{removed}" if removed else "")
    return member.event(UserModesChanged, member.nick, change=change, modes="".join(sorted(modes)))
