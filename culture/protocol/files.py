"""Uploaded files: their ids, names and links, and the tag that lists those of a message."""

import json
import re
import secrets
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from urllib.parse import quote

from culture.protocol.extensions import FILES
from culture.protocol.splitting import cut

# The ISUPPORT tokens whose value is the address to upload to.
FILEHOST_TOKENS = ("soju.im/FILEHOST", "draft/FILEHOST")
PATH = "/files"
MAX_PER_MESSAGE = 10
MAX_NAME_BYTES = 100
UNNAMED = "file"
# The pictures that a browser shows and a model takes. None of them can hold a script.
IMAGE_TYPES = frozenset(("image/png", "image/jpeg", "image/gif", "image/webp"))

ID = re.compile(r"[0-9a-f]{32}")
# The host is not looked at: every reader asks its own server for the id.
LINK = re.compile(rf"(?P<base>https?://[^\s/]{{1,300}}){PATH}/(?P<id>{ID.pattern})(?![0-9a-f])")
_TYPE = re.compile(r"[a-z0-9.+-]{1,40}/[a-z0-9.+-]{1,60}")
_MAX_SUFFIX = 10


@dataclass(frozen=True, slots=True)
class FileInfo:
    """What is known of an uploaded file without reading it."""

    id: str
    name: str  # As `safe_name` leaves it.
    size: int
    type: str  # One of `IMAGE_TYPES` only if its bytes are such a picture's.

    @property
    def is_image(self) -> bool:
        return self.type in IMAGE_TYPES

    @property
    def path(self) -> str:
        """Its address on any server that has it, without the scheme and the host."""
        return f"{PATH}/{self.id}/{quote(self.name, safe='')}"

    @classmethod
    def from_json(cls, value: object) -> "FileInfo | None":
        """None if ``value`` is not what `dataclasses.asdict` makes of one."""
        match value:
            case {"id": str(id), "name": str(name), "size": int(size), "type": str(type)}:
                if ID.fullmatch(id) and size >= 0 and _TYPE.fullmatch(type):
                    return cls(id, safe_name(name), size, type)
        return None


def new_id() -> str:
    return secrets.token_hex(16)


def safe_name(given: str) -> str:
    """One short, visible part of a path, which keeps as much of ``given`` as it can."""
    last = re.split(r"[/\\]", given)[-1]
    shown = "".join(each for each in last if unicodedata.category(each)[0] != "C")
    name = " ".join(shown.split()).lstrip(".- ") or UNNAMED
    stem, dot, suffix = name.rpartition(".")
    if not dot or len(suffix) > _MAX_SUFFIX:
        stem, dot, suffix = name, "", ""
    ending = dot + suffix
    room = MAX_NAME_BYTES - len(ending.encode())
    return (cut(stem, room) + ending).rstrip()


def linked_ids(text: str) -> list[str]:
    """The ids in the links of ``text``, each once and in order, as many as a message may carry."""
    return list(dict.fromkeys(link["id"] for link in LINK.finditer(text)))[:MAX_PER_MESSAGE]


def files_tag(files: Iterable[FileInfo]) -> str:
    """The value of the `FILES` tag."""
    return json.dumps([asdict(each) for each in files], ensure_ascii=False, separators=(",", ":"))


def files_in(tags: Mapping[str, str]) -> list[FileInfo]:
    """The files of the message that has these tags. What cannot be read is left out."""
    try:
        listed = json.loads(tags.get(FILES, "[]"))
    except (ValueError, RecursionError):
        return []
    entries = listed[:MAX_PER_MESSAGE] if isinstance(listed, list) else []
    return [info for info in map(FileInfo.from_json, entries) if info]
