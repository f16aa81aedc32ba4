"""A webhook's body and headers, as the fields that a bot reads."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, NoReturn
from urllib.parse import unquote_to_bytes

from culture.config.secrets import is_secret_name
from culture.protocol.nesting import depth_of

MAX_DEPTH = 32
_FORM = b"payload="  # How GitHub sends JSON unless it is told otherwise.
_SECRET_HEADER = re.compile("cookie|signature|jwt")


class BadPayload(ValueError):
    pass


def webhook_fields(body: bytes, headers: Mapping[str, str]) -> dict[str, Any]:
    """``headers`` have names in lower case. Raises `BadPayload`."""
    return {"body": read_json(body), "headers": harmless_headers(headers)}


def harmless_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Those that hold no credentials."""
    return {
        name: value
        for name, value in headers.items()
        if not (is_secret_name(name) or _SECRET_HEADER.search(name))
    }


def read_json(body: bytes) -> Any:
    if body.startswith(_FORM):
        body = unquote_to_bytes(body.removeprefix(_FORM).replace(b"+", b" "))
    if not body.strip():
        raise BadPayload("the body is empty; send JSON, if only {}")
    too_deep = BadPayload(f"the body is nested more than {MAX_DEPTH} deep")
    try:
        value = json.loads(body, parse_constant=_refuse_number, parse_float=_finite)
    except RecursionError:
        raise too_deep from None
    except UnicodeDecodeError:
        raise BadPayload("the body is not UTF-8") from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise BadPayload(f"the body is not JSON: {error.msg.lower()} ({where})") from None
    except ValueError:
        raise BadPayload("the body has a number that is too large, or is not one") from None
    if depth_of(value) > MAX_DEPTH:
        raise too_deep
    return value


def _refuse_number(text: str) -> NoReturn:
    raise ValueError(text)


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse_number(text)
