"""Putting Codex's several kinds of approval to the host, and wording the answers."""

from collections.abc import Awaitable, Callable

from culture.backends.codex.file_reads import only_reads_own_files
from culture.backends.codex.items import file_changes, plain_command, tool_call
from culture.backends.codex.restrictions import Restrictions
from culture.backends.common.jsonrpc import Json, Responder
from culture.backends.common.text import as_json
from culture.contracts.events import Decision, PermissionRequest
from culture.contracts.settings import RunnerSettings

_EXTRAS = ("additionalPermissions", "networkApprovalContext")
_READ_ONLY = "the user's own Codex configuration is read-only"
_ONLY_LISTED = "the user's own Codex configuration does not allow that domain"


class Approvals:
    """Answers Codex's requests for approval with the host's decisions."""

    def __init__(
        self,
        settings: RunnerSettings,
        ask: Callable[[PermissionRequest], Awaitable[Decision | None]],
        find_item: Callable[[str], Json | None],
        explain_denial: Callable[[str], Awaitable[None]],
    ) -> None:
        self.restrictions = Restrictions()  # These are never put to the host.
        self._settings = settings
        self._ask = ask
        self._find_item = find_item
        self._explain_denial = explain_denial
        self._turn_with_network: str | None = None
        self.responders: dict[str, Responder] = {
            "item/commandExecution/requestApproval": self._command,
            "item/fileChange/requestApproval": self._edit,
            "item/permissions/requestApproval": self._wider_sandbox,
            "mcpServer/elicitation/request": self._mcp,
        }

    async def _command(self, params: Json) -> Json:
        if self._breaks_read_only(params.get("additionalPermissions") or {}):
            return await self._forbid(_READ_ONLY)
        if self.restrictions.network and params.get("networkApprovalContext"):
            return await self._forbid(_ONLY_LISTED)
        wants_more = any(map(params.get, (*_EXTRAS, "reason")))
        if not wants_more and only_reads_own_files(self._settings, params.get("command") or ""):
            return {"decision": "accept"}
        if self.restrictions.opens_domains and params["turnId"] != self._turn_with_network:
            network = as_json({"network": self.restrictions.network})
            if (decision := await self._decide("sandbox", network)) != "accept":
                return {"decision": decision}
            self._turn_with_network = params["turnId"]
        detail = plain_command(params.get("command") or "")
        if params.get("cwd") not in (None, str(self._settings.directory)):
            detail += f" (in {params['cwd']})"
        for extra in _EXTRAS:
            if params.get(extra):
                detail += f" (with access to {as_json(params[extra])})"
        if params.get("reason"):
            detail += f" (may run outside the sandbox: {params['reason']})"
        return {"decision": await self._decide("shell", detail.strip())}

    async def _edit(self, params: Json) -> Json:
        if self.restrictions.read_only:
            return await self._forbid(_READ_ONLY)
        item = self._find_item(params["itemId"])
        if item is None or (call := tool_call(item)) is None:
            return {"decision": "decline"}  # Nobody can allow what cannot be shown.
        detail = call.detail
        if params.get("grantRoot"):
            detail += f" (and from now on all of {params['grantRoot']})"
        return {"decision": await self._decide("edit", detail, file_changes(item))}

    async def _wider_sandbox(self, params: Json) -> Json:
        wanted = params["permissions"]
        if self._breaks_read_only(wanted):
            await self._explain_denial(_READ_ONLY)
            return {"permissions": {}, "scope": "turn"}
        granted = await self._decide("sandbox", as_json(wanted)) == "accept"
        return {"permissions": wanted if granted else {}, "scope": "turn"}

    async def _mcp(self, params: Json) -> Json:
        # Only a plain yes or no can be given: nobody is there to fill in a form or visit a page.
        if params.get("mode") != "form" or params["requestedSchema"].get("properties"):
            return {"action": "decline"}
        detail = params["message"]
        if arguments := (params.get("_meta") or {}).get("tool_params"):
            detail += f" {as_json(arguments)}"
        action = await self._decide(f"mcp/{params['serverName']}", detail)
        return {"action": action, "content": {} if action == "accept" else None}

    def _breaks_read_only(self, wanted: Json) -> bool:
        # Such a sandbox can read all that is not denied, so any request for files is to write.
        return self.restrictions.read_only and bool(wanted.get("fileSystem"))

    async def _forbid(self, reason: str) -> Json:
        await self._explain_denial(reason)
        return {"decision": "decline"}

    async def _decide(self, tool: str, detail: str, change: str = "") -> str:
        decision = await self._ask(PermissionRequest(tool, detail, change))
        if decision is None:
            return "cancel"
        if not decision.allowed and decision.reason:
            await self._explain_denial(decision.reason)
        return "accept" if decision.allowed else "decline"
