"""Brings the ledger and the server's table into agreement, after either was restored or lost."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from twisted.logger import Logger

from culture.client import work
from culture.client.errors import Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.intake import is_whole, request_from
from culture.harness.places import Place, PlaceKind
from culture.harness.requests.chains import Chain
from culture.harness.requests.reports import WorkReports
from culture.harness.requests.request import Request
from culture.harness.store.store import Store
from culture.protocol.addressing import PASTE_GAP_SECONDS
from culture.protocol.chat import Chat
from culture.protocol.work import HOLDS, OPEN_STATES, Kind, Reason, RequestReport, State, read

MAX_OLD_REQUESTS_PLACED = 2000
MAX_PASTE_PAGES = 100
_PAGE_SIZE = "500"


class Reconciler:
    """Runs on each connection, before the agent reads what it missed."""

    _log = Logger()

    def __init__(self, store: Store, reports: WorkReports) -> None:
        self._store = store
        self._reports = reports

    async def run(self, client: CultureClient) -> None:
        await self._place_old_requests(client)
        known = client.last_report
        # The server has had this ledger's reports before this one. A twin may have used the rest.
        unsent = self._store.outgoing.first_serial() or self._reports.serial + 1
        if known.serial >= unsent:
            await self._catch_up(client, unsent)
        else:
            self._store.requests.mark_unreported(after=known.serial, before=unsent)
        for request in self._store.requests.begun():
            await self.adopt_ending(client, request)

    async def adopt_ending(self, client: CultureClient, request: Request) -> bool:
        """If the server knows how this attempt ended, take its word. Returns whether it does."""
        rows, _ = await work.page(
            client, "REQUESTS", agent=client.nickname, msgid=request.msgid, polls="yes"
        )
        for report in (read(RequestReport, row) for row in rows):
            closed = report.attempt == request.attempt and report.state not in OPEN_STATES
            if closed or report.attempt > request.attempt:
                self._store.requests.update(request, **_progress(report))
                return True
        return False

    async def _catch_up(self, client: CultureClient, unsent: int) -> None:
        """Take over what the server was told from the serial ``unsent`` on."""
        known, adopted = client.last_report, set()
        async for row in work.every(client, "REQUESTS", after_serial=unsent - 1):
            if await self._adopt(client, report := read(RequestReport, row)):
                adopted.add(report.msgid)
        if known.serial == unsent <= self._reports.serial and not adopted:
            return  # The server stored one report, and only its reply was lost.
        self._log.warn("The ledger is older than the server's table, and is brought up to date")
        with self._store.transaction():
            untold = self._store.outgoing.reported_requests()
            self._store.outgoing.remove_reports()
            self._reports.continue_after(max(known.serial, self._reports.serial))
            if known.heard:
                # What lies before that has been dealt with, commands included.
                self._store.remember("cursor", [known.heard, known.heard_at])
            for msgid in untold:
                if msgid not in adopted and (request := self._store.requests.with_msgid(msgid)):
                    self._reports.report_request(request)

    async def _adopt(self, client: CultureClient, report: RequestReport) -> bool:
        """Returns whether the server knew more of this request than the ledger."""
        request = self._store.requests.with_msgid(report.msgid)
        if request is not None:
            if is_news := _is_further(report, request):
                self._store.requests.update(request, **_progress(report))
            return is_news
        rebuilt = await self._rebuild(client, report)
        with self._store.transaction():
            taken = self._store.requests.find(report.number) is not None
            request = replace(
                rebuilt or _without_text(report), number=0 if taken else report.number
            )
            request = self._store.requests.add(request)
            if rebuilt is None and report.state in OPEN_STATES:
                # With no text it cannot run, so it is ended like a turn that was cut off.
                report = replace(report, state=State.WORKING, reason="")
            self._store.requests.update(request, **_progress(report))
        return True

    async def _rebuild(self, client: CultureClient, report: RequestReport) -> Request | None:
        """The request, from its message in history."""
        chat = None if report.kind is Kind.POLL else await _message(client, report.msgid)
        if chat is None:
            return None
        request = request_from(chat)
        if is_whole(chat) or request.job or report.state is State.DONE:
            return request
        return replace(request, text="\n".join([request.text, *await self._paste(client, chat)]))

    async def _paste(self, client: CultureClient, first: Chat) -> list[str]:
        """The lines that its author pasted after ``first``."""
        lines: list[str] = []
        last, after = first, first.msgid
        target = first.sender if first.direct else first.target
        for _ in range(MAX_PASTE_PAGES):
            page = await client.history("AFTER", target, f"msgid={after}", _PAGE_SIZE)
            for chat in page:
                if chat.time > last.time + PASTE_GAP_SECONDS:
                    return lines
                if chat.identity != first.identity or chat.notice:
                    continue
                if is_whole(chat) or (await work.page(client, "REQUESTS", msgid=chat.msgid))[0]:
                    return lines
                self._store.note_heard(chat.msgid)
                lines.append(chat.text)
                last = chat
            if not page:
                break
            after = page[-1].msgid
        return lines

    async def _place_old_requests(self, client: CultureClient) -> None:
        """Ledger 1 did not record who was there when a request was made. The server knows."""
        if not self._store.recall("unplaced"):
            return
        for request in self._store.requests.unplaced(MAX_OLD_REQUESTS_PLACED):
            if chat := await _message(client, request.msgid):
                author = {"identity": chat.identity, "from_person": chat.from_person}
                self._store.requests.update(request, place=Place.of(chat), **author)
        self._store.remember("unplaced", False)


async def _message(client: CultureClient, msgid: str) -> Chat | None:
    """None if it has been pruned or deleted."""
    with suppress(Refused):
        found = await client.history("AROUND", "*", f"msgid={msgid}", "1")
        return next((chat for chat in found if chat.msgid == msgid), None)
    return None


def _without_text(report: RequestReport) -> Request:
    kind = PlaceKind.DM if report.kind is Kind.DM else PlaceKind.CHANNEL
    place = Place(kind, f"unknown-{report.number}") if report.private else Place(PlaceKind.OPEN)
    return Request(
        report.msgid,
        report.kind,
        place,
        report.target,
        "",
        Chain(report.msgid),
        author=report.asker,
        identity=report.identity,
    )


def _is_further(report: RequestReport, request: Request) -> bool:
    """Of two endings of one attempt, the server's counts: it is the one that was sent."""
    if _stage(report) == _stage(request):
        return report.state not in OPEN_STATES and report.state is not request.state
    return _stage(report) > _stage(request)


def _stage(request: Request | RequestReport) -> tuple[int, bool, bool]:
    """Its attempt, whether that has ended, and whether it has begun."""
    ended = request.state not in OPEN_STATES
    waits_to_begin = request.state is State.QUEUED or request.reason in HOLDS
    return request.attempt, ended, ended or not waits_to_begin


def _progress(report: RequestReport) -> dict[str, Any]:
    """The fields of a request that change as it is worked on."""
    names = "state serial attempt detail asked_at began_at changed_at seconds spent denied changes"
    reason = Reason(report.reason) if report.reason in list(Reason) else None
    return {name: getattr(report, name) for name in names.split()} | {"reason": reason}
