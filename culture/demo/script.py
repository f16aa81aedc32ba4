"""What the demo agent's model says and runs."""

import re
import shlex

from culture.harness.sessions.prompts import SILENCE
from culture.scripted_model.replies import Reply, Say, Shell
from culture.scripted_model.request import ModelRequest

NOTICE = (
    "(This answer is scripted: no model is behind it. For a real agent, log in to a coding "
    "program or set ANTHROPIC_API_KEY, then run `culture up` again.)"
)
MAX_QUOTE_CHARACTERS = 200

# Only these are ever run: never the asker's own words.
_COMMANDS = {
    r"\b(write|create|make)\b.*\bfile\b": "echo 'Hello from Culture.' >> hello.txt; cat hello.txt",
    r"\b(ls|files)\b": "ls -a | head -n 20",
    r"\b(date|time)\b": "date",
    r"\b(run|shell|command|uname)\b": "uname -sr",
}
_REQUEST = re.compile(r"^\[IRC (?:@mention|DM)[^\]]*\] <[^>]*> (.*)", re.MULTILINE | re.DOTALL)
_NOTE = re.compile(r"^\[(?:Task|An owner's note on task) ([0-9]+)\] <[^>]*> (.*)", re.MULTILINE)
_SENT_BACK = re.compile(r"^\[Culture\] Finish task ([0-9]+)", re.MULTILINE)


def demo_script(request: ModelRequest) -> Reply:
    if not request.tools:
        return Say("OK")  # A supervisor's verdict.
    asked = _REQUEST.search(request.prompt)
    if "[IRC Channel Poll" in request.prompt[: asked.start() if asked else None]:
        return Say(SILENCE)
    task = _SENT_BACK.search(request.prompt) or _NOTE.search(request.prompt)
    if task and (asked is None or task.start() < asked.start()):
        return _do_task(request, f"notes/task-{task[1]}.md")
    # Quoted with its "@", a nick would wake its owner.
    words = " ".join((asked[1] if asked else request.prompt).replace("@", "").split())
    words = words[:MAX_QUOTE_CHARACTERS]
    command = next((c for p, c in _COMMANDS.items() if re.search(p, words, re.IGNORECASE)), None)
    if command is None:
        return Say(f'You said: "{words}". Ask me the date, or to write a file.\n{NOTICE}')
    if not request.results:
        return Shell(command)
    return Say(f"$ {command}\n{_output(request)}\n{NOTICE}")


def _do_task(request: ModelRequest, path: str) -> Reply:
    """Write the first line of each note in a file. With no new note, mend what the check found."""
    lines = [text[:MAX_QUOTE_CHARACTERS] for _, text in _NOTE.findall(request.prompt)]
    if request.results:
        did = f"wrote in {path}" if lines else f"took each FIXME out of {path}"
        output = _output(request)
        return Say(f"I {did}.\n{NOTICE}" if output == "done" else f"{output}\n{NOTICE}")
    if lines:
        command = f"mkdir -p notes && printf '%s\\n' {shlex.join(lines)} >> {path}"
    else:
        command = f"sed 's/FIXME/Fixed/g' {path} > {path}.new && mv {path}.new {path}"
    return Shell(f"{command} && echo done")


def _output(request: ModelRequest) -> str:
    return request.results[-1].partition("<system-reminder>")[0].strip()
