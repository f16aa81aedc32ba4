"""Checks for JSON from a peer. Each returns the value as it may be used, or raises `Malformed`."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from culture.protocol.nesting import depth_of

Check = Callable[[Any], Any]

_MAX_DEPTH = 32
_NOT_IN_TEXT = re.compile("[\0\r\ud800-\udfff]")


class Malformed(Exception):
    """The peer's fault. The text is safe to log."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Malformed(otherwise)


def satisfying(test: Callable[[Any], object], what: str) -> Check:
    def check(value: Any) -> Any:
        require(test(value), f"expected {what}")
        return value

    return check


def is_text(value: object, max_bytes: int) -> bool:
    usable = isinstance(value, str) and not _NOT_IN_TEXT.search(value)
    return usable and len(str(value).encode()) <= max_bytes


def text(max_bytes: int) -> Check:
    return satisfying(lambda value: is_text(value, max_bytes), f"up to {max_bytes} bytes of text")


def line(max_bytes: int, test: Callable[[str], object] = lambda _: True, what: str = "") -> Check:
    return satisfying(
        lambda value: is_text(value, max_bytes) and "\n" not in value and test(value),
        what or f"a line of up to {max_bytes} bytes",
    )


def matching(pattern: str, what: str) -> Check:
    return line(256, re.compile(pattern, re.ASCII).fullmatch, what)


def whole(most: int = 2**53) -> Check:
    return satisfying(lambda value: type(value) is int and 0 <= value <= most, "a whole number")


flag = satisfying(lambda value: isinstance(value, bool), "true or false")
nothing = satisfying(lambda value: not value, "nothing")


def optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def listed(check: Check, most: int) -> Check:
    def check_list(value: Any) -> list[Any]:
        require(isinstance(value, list) and len(value) <= most, f"expected up to {most} items")
        return [check(item) for item in value]

    return check_list


def row(*checks: Check) -> Check:
    def check_row(value: Any) -> list[Any]:
        fitting = isinstance(value, list) and len(value) == len(checks)
        require(fitting, f"expected {len(checks)} items")
        return [check(item) for check, item in zip(checks, value, strict=True)]

    return check_row


def mapped(check_key: Check, check_value: Check, most: int) -> Check:
    def check_map(value: Any) -> dict[str, Any]:
        require(isinstance(value, dict) and len(value) <= most, f"expected up to {most} entries")
        return {check_key(key): check_value(item) for key, item in value.items()}

    return check_map


def fields(needed: Mapping[str, Check] | None = None, /, **allowed: Check) -> Check:
    """An object. Keys that are not named are left out, so that a later version may add some."""
    checks = {**(needed or {}), **allowed}

    def check_fields(value: Any) -> dict[str, Any]:
        require(isinstance(value, dict), "expected an object")
        found = {}
        for key, check in checks.items():
            try:
                if key in value:
                    found[key] = check(value[key])
                else:
                    require(key in allowed, "is missing")
            except Malformed as fault:
                raise Malformed(f"{key}: {fault}") from None
        return found

    return check_fields


def any_object(max_bytes: int) -> Check:
    return satisfying(
        lambda value: (
            isinstance(value, dict)
            and depth_of(value) <= _MAX_DEPTH
            and len(json.dumps(value)) <= max_bytes
        ),
        f"an object of up to {max_bytes} bytes and {_MAX_DEPTH} levels",
    )
