"""Makes the report of a task safe to send: with no secret in it, and small enough for one tag."""

from collections.abc import Sequence
from dataclasses import replace

from culture.config.secrets import masked
from culture.harness.wording import excerpt
from culture.protocol.tasks import Evidence, TaskReport
from culture.protocol.work import fits

_LONGEST_TEXT = 3600
_LONGEST_PATH = 200


def safe_report(report: TaskReport, secrets: Sequence[str]) -> TaskReport:
    """Each text is masked before it is cut, so a cut never splits a secret."""
    length = _LONGEST_TEXT
    while True:
        detail = excerpt(masked(report.detail, secrets), length)
        evidence = report.evidence and _cut(report.evidence, secrets, length)
        cut = replace(report, detail=detail, evidence=evidence)
        if fits(cut) or not length:
            return cut
        length = length * 3 // 4


def _cut(evidence: Evidence, secrets: Sequence[str], length: int) -> Evidence:
    def names(whole: tuple[str, ...]) -> tuple[str, ...]:
        """A list that was cut says so, and is never empty."""
        kept = [excerpt(masked(each, secrets), _LONGEST_PATH) for each in whole[: length // 40]]
        more = len(whole) - len(kept)
        return (*kept, f"and {more:,} more") if more else tuple(kept)

    if check := evidence.check:
        output = masked(check.output, secrets)
        command = excerpt(masked(check.command, secrets), length)
        check = replace(check, command=command, output=output[max(0, len(output) - length) :])
    return replace(
        evidence,
        check=check,
        tests_deleted=names(evidence.tests_deleted),
        tests_skipped=names(evidence.tests_skipped),
        config_changed=names(evidence.config_changed),
    )
