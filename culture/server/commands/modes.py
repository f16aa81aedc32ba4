"""MODE, and what it does to a channel."""

from collections.abc import Iterator, Sequence
from types import MappingProxyType

from culture.protocol import numerics as n
from culture.protocol.message import Message, is_word
from culture.protocol.names import fold, is_nick
from culture.server.commands.user_modes import change_user_modes, signed_letters
from culture.server.core.channels import FLAG_MODES, LIST_MODES, MAX_LIST_ENTRIES, PREFIXES
from culture.server.core.events import ModeChange, ModesChanged
from culture.server.core.features import Feature, verb, whole_number
from culture.server.core.masks import ACCOUNT_MASK, complete
from culture.server.core.members import Channel
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply, require_operator
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog

MAX_KEY_BYTES = 32
_MAX_MASK_BYTES = 100
# So that the change fits one line when it is relayed.
_ARGUMENTS_PER_LINE = 3
_LISTINGS = {
    "b": (n.RPL_BANLIST, n.RPL_ENDOFBANLIST),
    "e": (n.RPL_EXCEPTLIST, n.RPL_ENDOFEXCEPTLIST),
    "I": (n.RPL_INVEXLIST, n.RPL_ENDOFINVEXLIST),
    "S": (n.RPL_SHARELIST, n.RPL_ENDOFSHARELIST),
}


class Modes(Feature):
    isupport = MappingProxyType(
        {
            "ACCOUNTEXTBAN": "a",
            "BOT": "B",
            "CHANMODES": f"{LIST_MODES},k,l,{FLAG_MODES}",
            "EXCEPTS": None,
            "EXTBAN": "$,a",
            "INVEX": None,
            "KEYLEN": MAX_KEY_BYTES,
            "MAXLIST": ",".join(f"{mode}:{MAX_LIST_ENTRIES}" for mode in LIST_MODES),
            "MODES": _ARGUMENTS_PER_LINE,
            "PREFIX": f"({''.join(PREFIXES)}){''.join(PREFIXES.values())}",
        }
    )

    def __init__(self, network: Network, directory: Directory, log: EventLog) -> None:
        self._network = network
        self._directory = directory
        self._log = log

    def welcomed(self, reply: Reply) -> None:
        if reply.member.modes:
            reply.numeric(n.RPL_UMODEIS, f"+{reply.member.modes}")

    @verb("MODE <target> [<modes> [<argument>...]]", "Show or change modes.", needs=1)
    def mode(self, message: Message, reply: Reply) -> None:
        target, *words = message.params
        if target.startswith("#"):
            channel = self._network.channel_seen_by(reply.member, target)
            if words:
                self._change(reply, channel, words)
            else:
                _show_modes(reply, channel)
        elif self._directory.member(target) is not reply.member:
            raise Refusal(n.ERR_USERSDONTMATCH)
        elif words:
            change_user_modes(words[0], reply, self._log)
        else:
            reply.numeric(n.RPL_UMODEIS, f"+{reply.member.modes}")

    def _change(self, reply: Reply, channel: Channel, words: Sequence[str]) -> None:
        asked = list({_subject(change): change for change in _parse(words)}.values())
        queries = [each for each in asked if each.mode in LIST_MODES and not each.argument]
        for query in queries:
            _show_list(reply, channel, query.mode)
        if len(queries) == len(asked):
            return
        require_operator(channel, reply.member)
        changes: list[ModeChange] = []
        for change in (each for each in asked if each not in queries):
            with reply.refusals():
                if checked := self._check(channel, change):
                    changes.append(checked)
            if sum(bool(each.argument) for each in changes) == _ARGUMENTS_PER_LINE:
                self._commit(reply, channel, changes)
                changes = []
        if changes:
            self._commit(reply, channel, changes)

    def _check(self, channel: Channel, change: ModeChange) -> ModeChange | None:
        """The change as it is to be logged, or None if it changes nothing."""
        adding, mode, argument, _ = change
        modes = channel.settings.modes
        if mode in PREFIXES:
            if not argument:
                raise Refusal(n.ERR_NEEDMOREPARAMS, "MODE")
            party = self._directory.seated(argument, channel)
            return ModeChange(adding, mode, party.nick, party.identity)
        if mode in LIST_MODES:
            mask = fold(argument) if mode == "S" else complete(self._in_full(argument))
            return _check_mask(channel, change._replace(argument=mask))
        if mode not in f"kl{FLAG_MODES}":
            raise Refusal(n.ERR_UNKNOWNMODE, mode)
        if not adding:
            return ModeChange(False, mode, "*" if mode == "k" else "") if mode in modes else None
        if mode == "k" and not (_fits(argument, MAX_KEY_BYTES) and "," not in argument):
            why = f"A key is one word of up to {MAX_KEY_BYTES} bytes, with no comma"
            raise Refusal(n.ERR_INVALIDMODEPARAM, channel.name, mode, "*", text=why)
        if mode == "l" and not whole_number(argument):
            why = "The limit is a number above 0"
            raise Refusal(n.ERR_INVALIDMODEPARAM, channel.name, mode, argument, text=why)
        return change if modes.get(mode) != argument else None

    def _in_full(self, mask: str) -> str:
        """A nick or an account may be given without the server's prefix, as anywhere else."""
        kind = ACCOUNT_MASK if mask.startswith(ACCOUNT_MASK) else ""
        nick, bang, rest = mask.removeprefix(kind).partition("!")
        return f"{kind}{self._directory.full_name(nick)}{bang}{rest}" if is_nick(nick) else mask

    def _commit(self, reply: Reply, channel: Channel, changes: list[ModeChange]) -> None:
        event = reply.member.event(ModesChanged, channel.name, changes=tuple(changes))
        self._log.commit(event, reply)


def _parse(words: Sequence[str]) -> Iterator[ModeChange]:
    arguments = iter(words[1:])
    for adding, mode in signed_letters(words[0]):
        takes_one = mode in (*LIST_MODES, *PREFIXES, "k") or (mode == "l" and adding)
        yield ModeChange(adding, mode, next(arguments, "") if takes_one else "")


def _subject(change: ModeChange) -> tuple[str, str]:
    """Of the changes to one subject in a line, only the last counts."""
    return change.mode, "" if change.mode in "kl" else fold(change.argument)


def _fits(argument: str, max_bytes: int) -> bool:
    return is_word(argument) and len(argument.encode()) <= max_bytes


def _check_mask(channel: Channel, change: ModeChange) -> ModeChange | None:
    mask = change.argument
    if not _fits(mask, _MAX_MASK_BYTES):
        why = f"A mask is one word of up to {_MAX_MASK_BYTES} bytes"
        raise Refusal(n.ERR_INVALIDMODEPARAM, channel.name, change.mode, mask, text=why)
    listed = channel.settings.lists.get(change.mode, {})
    existing = next((each for each in listed if fold(each) == fold(mask)), None)
    if change.adding and existing is None and len(listed) >= MAX_LIST_ENTRIES:
        raise Refusal(n.ERR_BANLISTFULL, channel.name, change.mode)
    if change.adding == (existing is not None):
        return None
    return change._replace(argument=existing or mask)


def _show_modes(reply: Reply, channel: Channel) -> None:
    modes = dict(sorted(channel.settings.modes.items()))
    if "k" in modes and reply.member not in channel.members:
        modes["k"] = "*"
    arguments = filter(None, modes.values())
    reply.numeric(n.RPL_CHANNELMODEIS, channel.name, f"+{''.join(modes)}", *arguments)
    reply.numeric(n.RPL_CREATIONTIME, channel.name, str(int(channel.settings.created)))


def _show_list(reply: Reply, channel: Channel, mode: str) -> None:
    entry, end = _LISTINGS[mode]
    if reply.member in channel.members or not channel.settings.private:
        for mask, (setter, moment) in channel.settings.lists.get(mode, {}).items():
            reply.numeric(entry, channel.name, mask, setter, str(moment))
    reply.numeric(end, channel.name)
