"""Opening ACP sessions, with whichever optional methods the program has."""

from contextlib import suppress
from pathlib import Path

from twisted.logger import Logger

from culture import __version__
from culture.backends.acp.dialect import TOOL_SERVER_NAME, Dialect
from culture.backends.common.jsonrpc import METHOD_NOT_FOUND, Json, JsonRpc, RpcError
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

PROTOCOL_VERSION = 1
AUTHENTICATION_REQUIRED = -32000

_log = Logger()


class SessionOpener:
    """Creates, resumes and closes the sessions of one ACP program."""

    def __init__(
        self, rpc: JsonRpc, settings: RunnerSettings, dialect: Dialect, directory: Path
    ) -> None:
        self._rpc = rpc
        self._settings = settings
        self._dialect = dialect
        self._abilities: Json = {}
        self._place = {"cwd": str(directory), "mcpServers": _tool_servers(settings)}

    async def initialize(self) -> None:
        hello = {
            "protocolVersion": PROTOCOL_VERSION,
            "clientInfo": {"name": "culture", "version": __version__},
            "clientCapabilities": {},
        }
        answer = await self._rpc.request("initialize", hello)
        if (version := answer.get("protocolVersion")) != PROTOCOL_VERSION:
            raise BackendError(f"the program speaks ACP version {version}, not {PROTOCOL_VERSION}")
        self._abilities = answer.get("agentCapabilities") or {}
        name = (answer.get("agentInfo") or {}).get("name")
        if name == "OpenCode" and type(self._dialect) is Dialect:
            _log.warn("acp_command hides OpenCode: it will ask only if its own config says so")

    async def resume(self, session_id: str) -> bool:
        if self._can("resume"):
            method = "session/resume"
        elif self._abilities.get("loadSession"):
            method = "session/load"
        else:
            return False
        try:
            answer = await self._rpc.request(method, {"sessionId": session_id, **self._place})
        except RpcError as error:
            _log.warn("The session could not be resumed: {error}", error=error)
            return False
        await self._configure(session_id, answer)
        return True

    async def create(self) -> str:
        try:
            answer = await self._rpc.request("session/new", self._place)
        except RpcError as error:
            if error.code == AUTHENTICATION_REQUIRED:
                raise BackendError(f"{error} ({self._dialect.login_cure})") from error
            raise
        session_id: str = answer["sessionId"]
        await self._configure(session_id, answer)
        return session_id

    async def close(self, session_id: str) -> None:
        if self._can("close"):
            with suppress(RpcError):
                await self._rpc.request("session/close", {"sessionId": session_id})

    def _can(self, ability: str) -> bool:
        return (self._abilities.get("sessionCapabilities") or {}).get(ability) is not None

    async def _configure(self, session_id: str, answer: Json) -> None:
        """Done after a resume too, since a program may go back to its default model."""
        session = {"sessionId": session_id}
        model, thinking = self._settings.model, self._settings.thinking
        try:
            if model and (option := _option(answer, "model")):
                choice = {**session, "configId": option["id"], "value": model}
                answer = await self._rpc.request("session/set_config_option", choice)
            elif model:
                await self._rpc.request("session/set_model", {**session, "modelId": model})
        except RpcError as error:
            if error.code != METHOD_NOT_FOUND:
                raise BackendError(f"the model {model} cannot be used: {error}") from error
            _log.warn("The program cannot be given a model; name it in acp_command")
        if thinking and (option := _option(answer, "thought_level")):
            with suppress(RpcError):  # This model may have other levels.
                choice = {**session, "configId": option["id"], "value": thinking}
                await self._rpc.request("session/set_config_option", choice)


def _option(answer: Json, category: str) -> Json | None:
    options = answer.get("configOptions") or ()
    return next((o for o in options if category in (o.get("category"), o.get("id"))), None)


def _tool_servers(settings: RunnerSettings) -> list[Json]:
    if settings.bare or not settings.tool_server:
        return []
    command, *arguments = settings.tool_server
    # Some programs give a server only the variables named here. These find the daemon, and tell
    # it which session is calling.
    variables = [
        {"name": name, "value": settings.environment[name]}
        for name in ("CULTURE_NICK", "CULTURE_SESSION", "CULTURE_HOME", "XDG_RUNTIME_DIR")
        if name in settings.environment
    ]
    return [{"name": TOOL_SERVER_NAME, "command": command, "args": arguments, "env": variables}]
