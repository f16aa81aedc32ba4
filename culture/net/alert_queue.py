"""The alerts that a webhook has yet to take, kept in a file."""

import json
from dataclasses import asdict
from pathlib import Path

from twisted.logger import Logger

from culture.config.saving import save
from culture.net.alert import Alert

MAX_ALERTS = 100
_VERSION = 1


class AlertQueue:
    """A disk that fails is logged, and the queue carries on in memory: it may be the news."""

    _log = Logger()

    def __init__(self, path: Path) -> None:
        self._path = path
        self._alerts: list[Alert] | None = None

    @property
    def alerts(self) -> list[Alert]:
        """Oldest first. The file is read at first use."""
        if self._alerts is None:
            self._alerts = self._load()
        return self._alerts

    def add(self, alert: Alert) -> None:
        self.alerts.append(alert)
        if len(self.alerts) > MAX_ALERTS:
            dropped = self.alerts.pop(0)
            self._log.warn("Too many alerts wait: dropped an {event} one", event=dropped.event)
        self._save()

    def discard(self, alert: Alert) -> None:
        if alert in self.alerts:
            self.alerts.remove(alert)
            self._save()

    def _load(self) -> list[Alert]:
        try:
            saved = json.loads(self._path.read_bytes())
            if saved["version"] != _VERSION:
                raise ValueError("it is from another version of Culture")
            return [Alert(**each | {"time": float(each["time"])}) for each in saved["alerts"]]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, TypeError, KeyError) as error:
            aside = self._path.with_suffix(".unreadable")
            self._log.warn("Moving unreadable alerts to {aside}: {error}", aside=aside, error=error)
            try:
                self._path.replace(aside)
            except OSError as error:
                self._log.warn("Cannot move them: {error}", error=error)
            return []

    def _save(self) -> None:
        saved = {"version": _VERSION, "alerts": list(map(asdict, self.alerts))}
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            save(self._path, json.dumps(saved))
        except OSError as error:
            self._log.warn("Waiting alerts will not outlive a restart: {error}", error=error)
