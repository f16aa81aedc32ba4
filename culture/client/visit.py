"""The IRC tools for someone with no daemon: connect, do one thing, and leave."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from twisted.internet.defer import Deferred, TimeoutError
from twisted.internet.interfaces import IReactorTime, IStreamClientEndpoint

from culture.client import actions, threads
from culture.client.connection import connect
from culture.client.errors import Disconnected, Refused
from culture.client.files import with_links
from culture.client.outgoing import whole
from culture.client.protocol import CultureClient, Observer
from culture.client.registration import Login
from culture.client.room_tools import ROOM_TOOLS
from culture.ipc import results
from culture.ipc.results import Result
from culture.protocol.chat import Chat
from culture.protocol.extensions import REPLY, STATE
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.threads import in_thread
from culture.protocol.work import RETRIABLE


class Visit(Observer):
    """``tell`` is given each notice about a question, while its answer is awaited."""

    def __init__(
        self,
        clock: IReactorTime,
        endpoint: IStreamClientEndpoint,
        login: Login,
        tell: Callable[[str], None],
    ) -> None:
        self._clock = clock
        self._endpoint = endpoint
        self._login = login
        self._tell = tell
        self._listener: Callable[[Chat], None] = lambda chat: None

    def heard(self, chat: Chat) -> None:
        self._listener(chat)

    async def use(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        upload: Callable[[CultureClient], Awaitable[list[str]]] | None = None,
    ) -> Result:
        """Run a tool whose arguments are valid. Raises `Refused` or `Disconnected`.

        ``upload`` gives links that go behind the tool's ``text``.
        """
        client = await connect(self._clock, self._endpoint, self._login, self)
        try:
            if upload is not None:
                # First, or a mistyped channel would leave the files taking up room for a day.
                target = arguments["target"]
                if not await actions.enter(client, target) and target.startswith("#"):
                    raise Refused("403", f"{target}: No such channel")
                links = await upload(client)
                given = {**arguments, "text": with_links(arguments["text"], links)}
                return results.with_files(await self._use(client, tool, **given), links)
            if tool in ROOM_TOOLS:
                if tool.startswith("irc_thread"):
                    await actions.enter(client, arguments["channel"])
                return await ROOM_TOOLS[tool](client, **arguments)
            return await self._use(client, tool, **arguments)
        finally:
            await client.close()

    async def _use(
        self, client: CultureClient, tool: str, channel: str = "", **given: Any
    ) -> Result:
        match tool:
            case "irc_send":
                await actions.enter(client, given["target"])
                return await self._send(client, **given)
            case "irc_ask":
                await actions.enter(client, given["target"])
                return results.answer(actions.row(await self._ask(client, **given)))
            case "irc_read":
                await actions.enter(client, channel)
                rows = await actions.recent(client, channel, given["limit"])
                return results.messages(channel, rows)
            case "irc_search":
                await actions.enter(client, channel)
                rows = await actions.search(client, channel, given["query"])
                return results.messages(channel, rows, none="Nothing found.")
            case "irc_join":
                await actions.join(client, channel)
                return results.joined(channel)
            case "irc_part":
                await actions.part(client, channel)
                return results.parted(channel)
            case "irc_who":
                return results.members(channel, await actions.who(client, channel))
            case "irc_channels":
                return results.channels(await actions.channels(client))
            case "irc_topic":
                if "topic" in given:
                    await actions.enter(client, channel)
                return results.topic(
                    channel, await actions.topic(client, channel, given.get("topic"))
                )
        raise Refused("UNKNOWN_COMMAND", f"{tool} is only for agents")

    async def _ask(self, client: CultureClient, target: str, question: str, timeout: int) -> Chat:
        reply: Deferred[Chat] = Deferred()

        def listen(chat: Chat) -> None:
            if reply.called:
                return
            if _answers(chat, asked, named):
                reply.callback(chat)
            elif chat.notice and chat.tags.get(REPLY) == asked.msgid:
                if chat.tags.get(STATE) in RETRIABLE:
                    named.discard(fold(chat.sender))
                    if not named:
                        reply.errback(Refused("UNANSWERED", chat.text))
                        return
                self._tell(chat.text)

        def lose(reason: str) -> None:
            if not reply.called:
                reply.errback(Disconnected(reason))

        named = await actions.mentioned(client, target, question)
        # The server tells of an absent agent before it echoes the question.
        early: list[Chat] = []
        self._listener = lambda chat: early.append(chat) if chat.notice else None
        asked = await client.say(target, question, whole())
        self._listener = listen
        for notice in early:
            listen(notice)
        client.when_closed().addCallback(lose)
        try:
            return await reply.addTimeout(timeout, self._clock)
        except TimeoutError:
            raise Refused("TIMEOUT", f"nobody replied within {timeout} seconds") from None

    async def _send(
        self, client: CultureClient, target: str, text: str, thread: str = ""
    ) -> Result:
        if thread:
            await threads.check_postable(client, target, thread)
        notices: list[Chat] = []
        self._listener = lambda chat: None if chat.msgid else notices.append(chat)
        echo = await client.say(target, in_thread(thread, text), whole())
        # The server tells of an absent agent as it delivers the message, so before this reply.
        await client.request(Message("TIME"))
        result = results.sent(echo.target, echo.msgid)
        told = [chat.text for chat in notices if chat.tags.get(REPLY) == echo.msgid]
        return result | {"text": "\n".join([result["text"], *told])}


def _answers(chat: Chat, question: Chat, named: set[str]) -> bool:
    """In a channel, only those whom the question mentions can answer, if it mentions any."""
    sender = fold(chat.sender)
    if chat.notice or sender == fold(question.sender):
        return False
    if question.direct:
        return chat.direct and sender == fold(question.target)
    return fold(chat.target) == fold(question.target) and (not named or sender in named)
