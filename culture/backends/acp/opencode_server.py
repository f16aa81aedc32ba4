"""
Reading from OpenCode's own HTTP API what it does not tell over ACP.

It waits out a usage limit in silence, for hours if need be, leaves the provider's status out of
its errors, and gives the tokens of only the last model call in a turn.
"""

import base64
import json
import socket
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.web.http_headers import Headers

from culture.backends.common.failures import classify_failure
from culture.contracts.events import Outcome, TurnEnd, Usage
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor
from culture.net.late_tls import tls_on_first_use

with tls_on_first_use():
    from twisted.web.client import Agent, readBody

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 10
# OpenCode is left to sit out a shorter wait by itself.
LONGEST_WAIT_SECONDS = 60
# After this many failed calls in a row, the host does the waiting, where people can see it.
MAX_ATTEMPTS = 3

_log = Logger()


class OpenCodeServer:
    """A client of the HTTP API that one OpenCode process serves on loopback."""

    def __init__(self, reactor: IReactor, environment: Mapping[str, str], directory: Path) -> None:
        self._reactor = reactor
        self._query = urlencode({"directory": directory})
        with socket.create_server((HOST, 0)) as probe:
            self._port = probe.getsockname()[1]
        self.arguments = ["--hostname", HOST, "--port", str(self._port)]
        user = environment.get("OPENCODE_SERVER_USERNAME", "opencode")
        login = f"{user}:{environment['OPENCODE_SERVER_PASSWORD']}".encode()
        self._headers = {b"authorization": [b"Basic " + base64.b64encode(login)]}

    async def stall(self, session_id: str) -> TurnEnd | None:
        status = (await self._get("session/status")).get(session_id) or {}
        match status:
            case {"type": "retry", "message": str(words), "next": int(due) | float(due)}:
                now, moment = wall_time(self._reactor), due / 1000
                if moment - now > LONGEST_WAIT_SECONDS:
                    # Only a Retry-After header makes the wait this long.
                    return TurnEnd(Outcome.USAGE_LIMIT, error=words, retry_at=moment)
                end = classify_failure(words, now)
                if end.outcome is Outcome.NEEDS_PERSON:
                    return end
                if status.get("attempt", 0) >= MAX_ATTEMPTS:
                    if end.outcome is Outcome.USAGE_LIMIT:
                        return end
                    return replace(end, outcome=Outcome.UNAVAILABLE)
        return None

    async def denies_having(self, session_id: str) -> bool:
        answer = await self._get(f"session/{quote(session_id, safe='')}")
        return answer.get("name") == "NotFoundError"

    async def provider_status(self, session_id: str) -> int | None:
        match await self._fetch(f"session/{quote(session_id, safe='')}/message", "&limit=1"):
            case [*_, {"info": {"error": {"data": {"statusCode": int(status)}}}}]:
                return status
        return None

    async def tokens(self, session_id: str) -> Usage | None:
        match (await self._get(f"session/{quote(session_id, safe='')}")).get("tokens"):
            case {
                "input": int(fresh),
                "output": int(output),
                "reasoning": int(thought),
                "cache": {"read": int(cached), "write": int(written)},
            }:
                return Usage(fresh + written, output + thought, cached)
        return None

    async def _get(self, path: str) -> dict[str, Any]:
        answer = await self._fetch(path)
        return answer if isinstance(answer, dict) else {}

    async def _fetch(self, path: str, more_query: str = "") -> object:
        """The answer, or nothing: a turn can do without."""

        async def fetch() -> object:
            url = f"http://{HOST}:{self._port}/{path}?{self._query}{more_query}".encode()
            response = await Agent(self._reactor).request(b"GET", url, Headers(self._headers))
            return json.loads(await readBody(response))

        try:
            return await Deferred.fromCoroutine(fetch()).addTimeout(TIMEOUT_SECONDS, self._reactor)
        except Exception as error:
            _log.debug("OpenCode's server did not answer: {error!r}", error=error)
            return None
