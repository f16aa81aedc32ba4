"""The posts that one receiver has yet to take: kept in a file, and tried until it takes them."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from twisted.application.internet import backoffPolicy
from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import deferLater
from twisted.logger import Logger

from culture.config.saving import save
from culture.net.alert import Alert
from culture.net.interfaces import IReactor
from culture.net.outcomes import Outcome, Rejected, RetryLater

GIVE_UP_AFTER = 24 * 3600.0
MAX_RETRY_AFTER = 3600.0
RETRY_POLICY = backoffPolicy(initialDelay=1, maxDelay=300, factor=2)
_VERSION = 2


class Posts(Protocol):
    """What a `PostQueue` needs of an HTTP poster."""

    def post(self, url: str, body: object) -> Deferred[Outcome]: ...


@dataclass(frozen=True)
class _Post:
    body: object
    source: str
    since: float  # By the steady clock, so the file has how long it has waited instead.


class PostQueue:
    """
    Posts one at a time, in order, each at least once.

    The URL is often a secret, so it is not in the file. A disk that fails is logged, and the queue
    carries on in memory: the disk may be the news.
    """

    _log = Logger()

    def __init__(
        self,
        clock: IReactor,
        path: Path,
        capacity: int,
        report: Callable[[Outcome], None],
        poster: Posts | None = None,
        retry_policy: Callable[[int], float] | None = None,
    ) -> None:
        """``report`` hears how each try ends. With no ``poster``, ``clock`` is the reactor."""
        self._clock = clock
        self._path = path
        self._capacity = capacity
        self._report = report
        self._poster = poster
        self._retry_policy = retry_policy or RETRY_POLICY
        self._loaded: list[_Post] | None = None
        self.posting = False  # Whether a request is under way.
        self._url: str | None = None
        self._sending: Deferred[None] | None = None

    def __len__(self) -> int:
        return len(self._posts)

    def send_to(self, url: str | None) -> None:
        """Start, change the receiver, or with None, stop. What waits is kept."""
        if url != self._url:
            self._url = url
            if self._sending is not None and not self._sending.called:
                self._sending.cancel()
                self._save()
            self._send()

    def add(self, body: object, source: str) -> None:
        """In a full queue, the ``source`` that has the most posts loses its oldest."""
        posts = self._posts
        if any(post.body == body for post in posts):
            return
        posts.append(_Post(body, source, self._clock.seconds()))
        if len(posts) > self._capacity:
            [(largest, _)] = Counter(post.source for post in posts).most_common(1)
            posts.remove(next(post for post in posts if post.source == largest))
            self._report(Rejected(f"{self._capacity} are waiting already"))
        self._save()
        self._send()

    @property
    def _posts(self) -> list[_Post]:
        """Oldest first. The file is read at first use."""
        if self._loaded is None:
            self._loaded = self._load()
        return self._loaded

    def _send(self) -> None:
        if self._url and (self._sending is None or self._sending.called):
            self._sending = Deferred.fromCoroutine(self._drain(self._url))

    async def _drain(self, url: str) -> None:
        failures = 0
        try:
            while self._posts:
                post = self._posts[0]
                outcome = await self._try(url, post)
                if not isinstance(outcome, RetryLater) and post in self._posts:
                    self._posts.remove(post)
                self._save()
                self._report(outcome)
                if isinstance(outcome, RetryLater):
                    failures += 1
                    delay = max(self._retry_policy(failures), min(outcome.after, MAX_RETRY_AFTER))
                    await deferLater(self._clock, delay)
                elif not isinstance(outcome, Rejected):
                    failures = 0
        except CancelledError:
            pass
        except Exception:
            self._log.failure("Posting to a webhook")

    async def _try(self, url: str, post: _Post) -> Outcome:
        if self._clock.seconds() - post.since > GIVE_UP_AFTER:
            return Rejected("it could not be delivered for a day")
        if self._poster is None:
            # Most processes never need it, and it costs memory.
            from culture.net.poster import Poster

            self._poster = Poster(self._clock)
        self.posting = True
        try:
            return await self._poster.post(url, post.body)
        finally:
            self.posting = False

    def _load(self) -> list[_Post]:
        try:
            return _read(json.loads(self._path.read_bytes()), self._clock.seconds())
        except FileNotFoundError:
            return []
        except (OSError, ValueError, TypeError, KeyError, OverflowError) as error:
            aside = self._path.with_suffix(".unreadable")
            self._log.warn("Moving unreadable posts to {aside}: {error}", aside=aside, error=error)
            try:
                self._path.replace(aside)
            except OSError as error:
                self._log.warn("Cannot move them: {error}", error=error)
            return []

    def _save(self) -> None:
        now = self._clock.seconds()
        posts = [
            {"body": post.body, "source": post.source, "waited": now - post.since}
            for post in self._posts
        ]
        try:
            if posts:
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                save(self._path, json.dumps({"version": _VERSION, "posts": posts}))
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            self._log.warn("Waiting posts will not outlive a restart: {error}", error=error)


def _read(saved: Any, now: float) -> list[_Post]:
    if saved["version"] == 1:
        alerts = [Alert(**each | {"time": float(each["time"])}) for each in saved["alerts"]]
        return [_Post(alert.webhook_body(), alert.event, now) for alert in alerts]
    if saved["version"] != _VERSION:
        raise ValueError("it is from another version of Culture")
    return [
        _Post(each["body"], str(each["source"]), now - float(each["waited"]))
        for each in saved["posts"]
    ]
