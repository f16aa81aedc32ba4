"""Wiring the notices and the alerts about absent agents."""

from typing import TYPE_CHECKING

from culture.net.alerts import Alerts
from culture.net.interfaces import IReactor
from culture.server.bots.system.alert_voice import AlertVoice
from culture.server.store.names import Names
from culture.server.work.absence import Absence
from culture.server.work.absence_alerts import AbsenceAlerts

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_absence(chat: "ChatServer", clock: IReactor) -> None:
    server, database, network, log = chat.config.name, chat.database, chat.network, chat.log
    voice = AlertVoice(server, network, log)
    alerts = Alerts(clock, chat.machine.webhooks, voice.nick, chat.data_dir, voice.announce)
    watch = AbsenceAlerts(clock, database, network, log, chat.accounts, alerts)
    names = Names(database, network, chat.naming, chat.accounts, chat.work.roster)
    absence = Absence(clock, server, chat.name, network, log, names, chat.mesh, watch.request_waits)
    chat.mesh.on_loss.append(lambda peer: absence.link_lost(peer.name, peer.feed.acknowledged))
    chat.table.add(watch, absence)
