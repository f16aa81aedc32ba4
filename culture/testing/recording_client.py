"""A person's client, for a test that talks to a bot or an agent."""

from twisted.internet.interfaces import IReactorTime

from culture.client.protocol import CultureClient, Observer
from culture.client.registration import Login
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.testing.waiting import wait_until


class _Recorder(Observer):
    def __init__(self) -> None:
        self.chats: list[Chat] = []
        self.lines: list[Message] = []

    def heard(self, chat: Chat) -> None:
        self.chats.append(chat)

    def received(self, message: Message) -> None:
        self.lines.append(message)


class RecordingClient(CultureClient):
    """Keeps each message in ``chats``, with its own echoes, and every other line in ``lines``."""

    def __init__(self, clock: IReactorTime, login: Login, observer: Observer | None = None) -> None:
        """It is its own observer, so ``observer`` is not used."""
        recorder = _Recorder()
        super().__init__(clock, login, recorder)
        self.chats, self.lines = recorder.chats, recorder.lines

    async def expect(self, containing: str = "", timeout: float = 60) -> Chat:
        """Wait for a message from someone else with that text in it, and take it from ``chats``."""

        def find() -> Chat | None:
            others = (chat for chat in self.chats if chat.sender != self.nickname)
            return next((chat for chat in others if containing in chat.text), None)

        try:
            chat = await wait_until(self._clock, find, f"a message with {containing!r}", timeout)
        except AssertionError as error:
            heard = [f"<{chat.sender}> {chat.text}" for chat in self.chats]
            raise AssertionError(f"{error}; heard {heard}") from None
        self.chats.remove(chat)
        return chat
