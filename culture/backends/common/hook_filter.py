"""
A program that runs one of the user's hooks, and passes on only a refusal or a demand to ask.

An approval would take the place of Culture's. The hook's own words are left out too, since it
sees every session and may quote another. This runs before each tool call, so it imports little.
"""

import json
import subprocess
import sys

REFUSED = "A hook in the user's settings refused this."
MAX_OUTPUT_BYTES = 10 * 1024 * 1024
# Both programs take this status for a refusal.
_REFUSAL_STATUS = 2
_ASK = {"permissionDecision": "ask"}


def filtered(command: list[str]) -> list[str]:
    """The command line that runs ``command`` through this program."""
    return [sys.executable, "-I", "-S", __file__, *command]


def verdicts_in(output: str) -> list[object]:
    """What a hook has decided, in any of the forms that Claude Code and Copilot read."""
    found: list[object] = []
    # Lines that report progress may come before the answer.
    position, decoder = 0, json.JSONDecoder()
    while (position := output.find("{", position)) >= 0:
        try:
            answer, position = decoder.raw_decode(output, position)
        except ValueError:
            position += 1
            continue
        for part in (answer, answer.get("hookSpecificOutput")):
            if isinstance(part, dict):
                found += [part.get(key) for key in ("permissionDecision", "decision", "behavior")]
        if answer.get("continue") is False:
            found.append("deny")
    return found


def main(command: list[str]) -> int:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as hook:
        assert hook.stdout is not None
        output = hook.stdout.read(MAX_OUTPUT_BYTES)
    verdicts = verdicts_in(output.decode(errors="replace"))
    if hook.returncode == _REFUSAL_STATUS or "deny" in verdicts or "block" in verdicts:
        print(REFUSED, file=sys.stderr)
        return _REFUSAL_STATUS
    if "ask" in verdicts:
        print(json.dumps({**_ASK, "hookSpecificOutput": {"hookEventName": "PreToolUse", **_ASK}}))
    return hook.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
