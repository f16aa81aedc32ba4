"""Text for the host, out of what a program sent as JSON."""

import json


def whole_characters(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which JSON allows and UTF-8 does not."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_json(value: object) -> str:
    return whole_characters(json.dumps(value, ensure_ascii=False))
