"""Comparing a secret with a guess at it."""

from hmac import compare_digest


def same_secret(guess: str, secret: str) -> bool:
    return compare_digest(guess.encode(), secret.encode())
