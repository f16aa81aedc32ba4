"""Opening ACP sessions, with whichever optional methods the program has."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from twisted.logger import Logger

from culture import __version__
from culture.backends.acp.dialect import TOOL_SERVER_NAME, Dialect
from culture.backends.common.commands import find_program
from culture.backends.common.jsonrpc import Json, JsonRpc, RpcError
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import McpServer, RunnerSettings

PROTOCOL_VERSION = 1
AUTHENTICATION_REQUIRED = -32000
RESOURCE_NOT_FOUND = -32002
MAX_SESSION_PAGES = 100

# ACP has a code for it, but most programs say it in words, under the code for an internal error.
_NO_SUCH_SESSION = re.compile(
    r"session( id)?:?( \S+)? (was )?(not found|does not exist)|(no such|unknown) session"
    r"|invalid session identifier|no (previous sessions|conversation|rollout) found",
    re.IGNORECASE,
)
_log = Logger()


class SessionOpener:
    """Creates, resumes and closes the sessions of one ACP program."""

    def __init__(
        self, rpc: JsonRpc, settings: RunnerSettings, dialect: Dialect, directory: Path
    ) -> None:
        self.method_used = ""  # The id of the method of authentication, if one was needed.
        self._rpc = rpc
        self._settings = settings
        self._dialect = dialect
        self._abilities: Json = {}
        self._methods: list[Json] = []
        self._place: Json = {"cwd": str(directory), "mcpServers": _tool_servers(settings)}

    @property
    def takes_images(self) -> bool:
        return bool((self._abilities.get("promptCapabilities") or {}).get("image"))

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
        self._methods = answer.get("authMethods") or []
        if not self._settings.bare:
            servers = self._settings.mcp_servers.items()
            self._place["mcpServers"] += [self._users_server(*each) for each in servers]
        name = (answer.get("agentInfo") or {}).get("name")
        if name == "OpenCode" and type(self._dialect) is Dialect:
            _log.warn("acp_command hides OpenCode: it will ask only if its own config says so")

    async def resume(self, session_id: str) -> Json | None:
        """The session's description, or None if the program has no such session."""
        if self._can("resume"):
            method = "session/resume"
        elif self._abilities.get("loadSession"):
            method = "session/load"
        else:
            return None
        session = {"sessionId": session_id}
        try:
            return {**await self._open(method, session), **session}
        except RpcError as error:
            if not await self._is_missing(session_id, error):
                raise BackendError(f"the session could not be resumed: {error}") from error
            _log.warn("The program no longer has the session: {error}", error=error)
            return None

    async def create(self) -> Json:
        """A new session's description."""
        return await self._open("session/new", {})

    async def close(self, session_id: str) -> None:
        if self._can("close"):
            with suppress(RpcError):
                await self._rpc.request("session/close", {"sessionId": session_id})

    def _can(self, ability: str) -> bool:
        return (self._abilities.get("sessionCapabilities") or {}).get(ability) is not None

    async def _open(self, method: str, session: Json) -> Json:
        """Ask for a session. Some programs want ``authenticate`` first, though logged in."""
        try:
            return await self._rpc.request(method, {**session, **self._place})
        except RpcError as error:
            if error.code != AUTHENTICATION_REQUIRED:
                raise
            if self.method_used:
                raise self._not_logged_in(error) from error
            await self._authenticate(error)
        return await self._open(method, session)

    async def _authenticate(self, refusal: RpcError) -> None:
        method = self._dialect.authentication_method(self._methods, self._settings)
        if not method:
            raise self._not_logged_in(refusal)
        try:
            await self._rpc.request("authenticate", {"methodId": method})
        except RpcError as error:
            raise self._not_logged_in(error) from error
        self.method_used = method

    def _not_logged_in(self, error: RpcError) -> BackendError:
        return BackendError(f"not logged in: {error} ({self._dialect.login_cure})")

    async def _is_missing(self, session_id: str, error: RpcError) -> bool:
        if error.code == RESOURCE_NOT_FOUND or _NO_SUCH_SESSION.search(str(error)):
            return True
        if (exists := await self._dialect.has_session(session_id)) is not None:
            return not exists
        return self._can("list") and await self._is_unlisted(session_id)

    async def _is_unlisted(self, session_id: str) -> bool:
        """Whether the program's list of sessions was read to its end, and lacks this one."""
        position: Json = {}
        with suppress(RpcError):
            for _ in range(MAX_SESSION_PAGES):
                page = await self._rpc.request("session/list", position)
                if any(session["sessionId"] == session_id for session in page["sessions"]):
                    return False
                if not page.get("nextCursor"):
                    return True
                position = {"cursor": page["nextCursor"]}
        return False

    def _users_server(self, name: str, server: McpServer) -> Json:
        if server.url:
            if not (self._abilities.get("mcpCapabilities") or {}).get("http"):
                raise BackendError(f"the program takes no MCP server by url; give {name} a command")
            headers = _pairs(server.headers)
            return {"type": "http", "name": name, "url": server.url, "headers": headers}
        command, *arguments = server.command
        # ACP wants an absolute path.
        environment = {**self._settings.environment, **server.environment}
        path = find_program(command, environment, self._settings.directory)
        if path is None:
            raise BackendError(f"{command}, the command of the MCP server {name}, was not found")
        return {"name": name, "command": path, "args": arguments, "env": _pairs(server.environment)}


def _pairs(values: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]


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
