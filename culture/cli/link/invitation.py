"""The one string that holds all that a server needs in order to link to another."""

import json
import re
import ssl
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import astuple, dataclass, field

from culture.cli.errors import CommandError
from culture.config import values

_PREFIX = "culture-link-1."
# It shows in the string, so that whoever is given one can see what joining would grant.
_OWN_PREFIX = "culture-link-1-OWN."
_MAX_BYTES = 65536


@dataclass(frozen=True)
class Invitation:
    server: str
    guest: str
    host: str
    port: int
    secret: str = field(repr=False)
    certificate: str = field(repr=False)  # PEM.
    own: bool = False  # Whether the two machines are one person's.

    def __str__(self) -> str:
        *parts, own = astuple(self)
        packed = zlib.compress(json.dumps(parts).encode())
        return (_OWN_PREFIX if own else _PREFIX) + urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> "Invitation":
        """A terminal or a mail program may have folded it, or put it in quotes."""
        text = re.sub(r"[\s'\"`]", "", text)
        own = text.startswith(_OWN_PREFIX)
        if not (own or text.startswith(_PREFIX)):
            raise CommandError(f"that is not an invitation: one starts with {_PREFIX}")
        try:
            inflater = zlib.decompressobj()
            packed = urlsafe_b64decode(text.partition(".")[2] + "==")
            server, guest, host, port, secret, pem = json.loads(
                inflater.decompress(packed, _MAX_BYTES)
            )
            ssl.PEM_cert_to_DER_cert(pem)
            if inflater.eof:
                names = values.server_name(server), values.server_name(guest)
                return cls(*names, values.host(host), int(port), values.word(secret), pem, own)
        except (ValueError, TypeError, AttributeError, RecursionError, zlib.error):
            pass
        raise CommandError("the invitation is cut short or damaged; copy all of it again")
