"""Choosing an ACP session's model and its level of thinking."""

from contextlib import suppress

from twisted.logger import Logger

from culture.backends.common.jsonrpc import METHOD_NOT_FOUND, Json, JsonRpc, RpcError
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

_log = Logger()


class Models:
    """
    The model in use and those on offer, where the program says.

    The program decides whether a model can be used, since its list may be only a selection.
    """

    def __init__(self, rpc: JsonRpc, settings: RunnerSettings) -> None:
        self.current = ""
        self.offered: tuple[str, ...] = ()
        self._rpc = rpc
        self._settings = settings

    @property
    def is_unlisted(self) -> bool:
        return bool(self.current and self.offered) and self.current not in self.offered

    def refusal(self, model: str, cause: str) -> str:
        offer = f" (on offer: {', '.join(self.offered)})" if self.offered else ""
        return f"the model {model} cannot be used: {cause}{offer}"

    async def choose(self, session: Json) -> None:
        """Apply the settings to a new session, or to a resumed one, which may have lost them."""
        self._read(session)
        if model := self._settings.model:
            try:
                session = {**session, **await self._set_model(session, model)}
                self.current = model
            except RpcError as error:
                if error.code == METHOD_NOT_FOUND:
                    _log.warn("The program cannot be given a model; name it in acp_command")
                elif not self._settings.model_is_default:
                    raise BackendError(self.refusal(model, str(error))) from error
        if (thinking := self._settings.thinking) and (option := _option(session, "thought_level")):
            with suppress(RpcError):  # This model may have other levels.
                await self._set_option(session, option, thinking)

    def _read(self, session: Json) -> None:
        if option := _option(session, "model"):
            self.current = option.get("currentValue") or ""
            # Each entry is a choice, or a group of them.
            entries = option.get("options") or ()
            self.offered = tuple(
                choice["value"] for entry in entries for choice in entry.get("options", [entry])
            )
        elif models := session.get("models"):
            self.current = models.get("currentModelId") or ""
            self.offered = tuple(each["modelId"] for each in models.get("availableModels") or ())

    async def _set_model(self, session: Json, model: str) -> Json:
        if option := _option(session, "model"):
            return await self._set_option(session, option, model)
        # This method is no longer in the protocol, but Gemini CLI has no other.
        choice = {"sessionId": session["sessionId"], "modelId": model}
        return await self._rpc.request("session/set_model", choice)

    async def _set_option(self, session: Json, option: Json, value: str) -> Json:
        choice = {"sessionId": session["sessionId"], "configId": option["id"], "value": value}
        return await self._rpc.request("session/set_config_option", choice)


def _option(session: Json, category: str) -> Json | None:
    options = session.get("configOptions") or ()
    return next((o for o in options if category in (o.get("category"), o.get("id"))), None)
