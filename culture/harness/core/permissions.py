"""Who may ask, who may command, and what needs an owner's approval."""

from dataclasses import dataclass

from culture.config.agent import AgentConfig
from culture.config.server import ServerConfig
from culture.harness.core.chains import Chain
from culture.protocol.chat import Chat
from culture.protocol.names import fold, full_nick, spellings


@dataclass(frozen=True)
class Authority:
    server: ServerConfig
    agent: AgentConfig

    def may_ask(self, chat: Chat) -> bool:
        allowed = self.agent.allow_from
        if chat.restricted:
            return self._names(allowed or (), chat.account)
        if allowed is None or "*" in allowed:
            return True
        return self._names(allowed, chat.account) or self.is_owner(chat)

    def is_owner(self, chat: Chat) -> bool:
        return chat.from_person and self._owns(chat.account) and self._is_heard(chat)

    def ruling(self, chain: Chain | None) -> bool | None:
        """Whether an action in this chain is allowed; None when an owner must be asked."""
        if self.agent.permissions in ("allow", "deny"):
            return self.agent.permissions == "allow"
        if self.agent.permissions == "auto" and chain and self._owns(chain.account):
            return True
        return None

    def _is_heard(self, chat: Chat) -> bool:
        return not chat.restricted or self.may_ask(chat)

    def _owns(self, account: str | None) -> bool:
        if self.agent.owners is not None:
            return self._names(self.agent.owners, account)
        if account is None:
            return False
        return self.server.nick_policy == "open" or full_nick(self.server.name, account) == account

    def _names(self, names: tuple[str, ...], account: str | None) -> bool:
        return account is not None and any(
            fold(account) in spellings(self.server.name, name) for name in names
        )
