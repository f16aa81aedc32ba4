"""The files of tasks: those that a task's text and notes link to."""

from collections.abc import Callable
from dataclasses import dataclass

from culture.protocol.files import LINK, MAX_PER_MESSAGE, FileInfo, files_in, linked_ids
from culture.protocol.tasks import tasks_channel
from culture.server.core.events import Event, Notice
from culture.server.core.members import Member
from culture.server.files.attachments import Attachments
from culture.server.store.files import StoredFiles
from culture.server.store.log import EventLog
from culture.server.store.scopes import ANYONE
from culture.server.store.tasks import StoredTasks
from culture.server.tasks.channel import TasksChannel

# How long a new task waits for the message that brings its files.
WAIT_SECONDS = 20


@dataclass(frozen=True)
class TaskFiles:
    """
    Whoever adds a task says its links in its thread, from their own server.

    So its files are kept, and cross a link, as those of any message do.
    """

    server: str
    log: EventLog
    store: StoredTasks
    records: StoredFiles
    attachments: Attachments
    channel_of: Callable[[str], TasksChannel]

    def bring(self, member: Member, server: str, number: int, text: str) -> None:
        """Say the links to ``member``'s files that the channel lacks. Raises `StorageFault`."""
        channel = self.channel_of(server)
        links = [
            link["base"] + file.info.path
            for id, link in {link["id"]: link for link in LINK.finditer(text)}.items()
            if id in linked_ids(text) and (file := self.records.find(id))
            if file.owner == member.identity and channel.name not in self.records.places(id)
        ]
        if links:
            channel.bring_in(member.identity)
            line = channel.line(Notice, number, "\n".join(links), speaker=member)
            self.log.commit(line.with_tags(self.attachments.tag_for(line)))

    def lacks_any(self, text: str) -> bool:
        return not all(map(self._usable, linked_ids(text)))

    def of(self, number: int) -> list[FileInfo]:
        """As many as a message may carry: the latest, if there are more."""
        ids = dict.fromkeys(id for note in self.store.notes(number) for id in linked_ids(note.text))
        return [info for info in map(self._usable, ids) if info][-MAX_PER_MESSAGE:]

    def lend(self, job_line: Event) -> None:
        """Bind its files to a job's line, since its agent may not read the channel's past."""
        for info in files_in(job_line.tags):
            if job_line.place in self.records.places(info.id):
                self.records.bind(info.id, job_line)

    def take_back(self) -> None:
        """After a redaction: a job's line does not keep a file that its owner has deleted."""
        while self.records.release_lent(tasks_channel(self.server)):
            pass  # Each step removes rows, so it ends.

    def _usable(self, id: str) -> FileInfo | None:
        """To know a link is not enough: the file is in the tasks' channel, or open to anyone."""
        if (file := self.records.find(id)) is None:
            return None
        is_here = tasks_channel(self.server) in self.records.places(id)
        return file.info if is_here or self.attachments.may_read(ANYONE, file) else None
