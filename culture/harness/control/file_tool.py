"""The tool with which the model sends a file: ``irc_send_file``."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from twisted.internet.defer import CancelledError

from culture.client.files import FileHost
from culture.contracts.events import PermissionRequest
from culture.harness.control.approvals import Approvals
from culture.harness.control.sending import SendingTools
from culture.harness.control.tool_rights import ToolContext
from culture.harness.files.sendable import Sendable
from culture.harness.wording import with_last_line
from culture.harness.work.checkpoints import InThread
from culture.ipc import ControlError
from culture.ipc.results import Result
from culture.protocol.files import safe_name


class FileTool:
    """Uploads a file, and then sends its link as `irc_send` would."""

    def __init__(
        self,
        in_thread: InThread,
        sendable: Sendable,
        approvals: Approvals,
        sending: SendingTools,
        host: Callable[[], FileHost],
    ) -> None:
        self._in_thread = in_thread
        self._sendable = sendable
        self._approvals = approvals
        self._sending = sending
        self._host = host

    async def irc_send_file(
        self,
        context: ToolContext,
        path: str,
        text: str = "",
        target: str = "",
        thread: str | None = None,
    ) -> Result:
        target = target or (context.request.target if context.request else "")
        if not target:
            raise ControlError("no request is running, so irc_send_file needs target")
        self._sending.check_target(context, target)
        sendable = self._sendable
        if own := context.folders:
            sendable = replace(sendable, directory=own.directory, received=own.received)
        found: Path = await self._in_thread(partial(sendable.find, path))
        if not context.from_terminal:
            await self._get_approval(context, sendable, found, target)
        with TemporaryDirectory(prefix="culture-") as folder:
            copy = Path(folder, safe_name(Path(path).name))
            await self._in_thread(partial(sendable.copy, found, copy))
            file, link = await self._host().upload(copy)
        if context.turn and (context.turn.is_over or context.turn.ending):
            raise CancelledError  # Whoever stopped the request does not want its file.
        text = with_last_line(text, link) if "\n" in text else f"{text} {link}".lstrip()
        result = await self._sending.irc_send(context, target, text, thread)
        result["text"] += f" Its link is {link}"
        result["data"] |= {"file": asdict(file), "link": link}
        return result

    async def _get_approval(
        self, context: ToolContext, sendable: Sendable, path: Path, target: str
    ) -> None:
        if reason := await self._in_thread(partial(sendable.reason_to_ask, path)):
            wanted = PermissionRequest("irc_send_file", f"{path} to {target} ({reason})")
            decision = await self._approvals.permit(context.turn, wanted)
            if not decision.allowed:
                raise ControlError(decision.reason or "an owner has denied that")
