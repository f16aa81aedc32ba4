"""What is kept in place of a password: its SCRAM-SHA-256 keys, which check PLAIN too."""

from hmac import compare_digest
from typing import NamedTuple

from scramp import ScramException, ScramMechanism

MAX_PASSWORD_BYTES = 1024
ITERATIONS = 600_000
# Enough for a password that is random, and so cannot be guessed at any speed.
FEWEST_ITERATIONS = 4096

SCRAM = ScramMechanism("SCRAM-SHA-256")


class UnusablePassword(ValueError):
    pass


class Verifier(NamedTuple):
    """Making or checking one takes a while: keep that off the reactor's thread."""

    salt: bytes
    stored_key: bytes
    server_key: bytes
    iterations: int

    @classmethod
    def of(
        cls, password: str, iterations: int = ITERATIONS, salt: bytes | None = None
    ) -> "Verifier":
        if not 0 < len(password.encode(errors="replace")) <= MAX_PASSWORD_BYTES:
            raise UnusablePassword(f"a password must be 1 to {MAX_PASSWORD_BYTES} bytes long")
        try:
            return cls(*SCRAM.make_auth_info(password, iterations, salt))
        except ScramException:
            raise UnusablePassword(
                "a password may not hold control characters, or emoji and others that SASL forbids"
            ) from None

    def accepts(self, password: str) -> bool:
        try:
            offered = self.of(password, self.iterations, self.salt)
        except UnusablePassword:
            return False
        return compare_digest(offered.stored_key, self.stored_key)
