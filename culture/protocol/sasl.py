"""How either side of a SASL exchange goes over IRC."""

from base64 import b64encode

from culture.protocol.message import Message

SASL_CHUNK = 400


def authenticate_lines(text: str) -> list[Message]:
    """A short piece marks the end, so ``+`` follows a last one that is full."""
    encoded = b64encode(text.encode()).decode()
    return [
        Message("AUTHENTICATE", (encoded[start : start + SASL_CHUNK] or "+",))
        for start in range(0, len(encoded) + 1, SASL_CHUNK)
    ]
