"""
A cheap ACP agent that answers ``echo: <prompt>``. Run it with ``python -S``.

FAKE_ACP_LOG     a file that gets a JSON line for each prompt: prompt, session, pid
FAKE_ACP_CALLS   a file that gets a JSON line for each request: method, params
FAKE_ACP_DELAY   seconds to wait before answering; a cancel ends the wait
FAKE_ACP_SCRIPT  a JSON file that maps a prompt's text, or a method, to steps to take instead

A step is one of: {"update": U}, {"say": text}, {"permission": toolCall}, {"raw": text},
{"stderr": text}, {"wait": seconds}, {"ignore": seconds}, {"close": fd}, {"exit": status},
{"until": a file that must exist}, {"result": R}, {"error": E}, or {"end": stopReason}, which
answers the prompt and still takes the steps after it. Any session can be loaded whose id starts
with "fake-". The script's key "METHOD 1" is for that method's first request only, and so on.
"""

import json
import os
import select
import sys
import time

OPTIONS = [
    {"optionId": "1", "kind": "allow_always", "name": "Always"},
    {"optionId": "2", "kind": "reject_once", "name": "No"},
    {"optionId": "3", "kind": "allow_once", "name": "Yes"},
]
INITIALIZED = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}


class Agent:
    def __init__(self):
        self.unread = b""
        self.session = None
        self.open_request = None
        self.script = {}
        self.counts = {}
        if path := os.environ.get("FAKE_ACP_SCRIPT"):
            with open(path) as file:
                self.script = json.load(file)

    def serve(self):
        while True:
            request = self.read()
            if "id" in request and "method" in request:
                steps = self.plan(request["method"], request["params"])
                self.open_request = request["id"]
                self.answer(**self.perform(steps))

    def answer(self, **answer):
        if self.open_request is not None:
            self.send(id=self.open_request, **answer)
        self.open_request = None

    def plan(self, method, params):
        self.session = params.get("sessionId")
        if path := os.environ.get("FAKE_ACP_CALLS"):
            with open(path, "a") as log:
                print(json.dumps([method, params]), file=log)
        self.counts[method] = self.counts.get(method, 0) + 1
        for key in (f"{method} {self.counts[method]}", method):
            if key in self.script:
                return self.script[key]
        if method == "initialize":
            return [{"result": INITIALIZED}]
        if method == "session/new":
            return [{"result": {"sessionId": f"fake-{os.urandom(8).hex()}"}}]
        if method == "session/load" and self.session.startswith("fake-"):
            return [{"say": "This is a replay."}, {"result": None}]
        if method == "session/prompt":
            return self.plan_turn([block["text"] for block in params["prompt"]])
        code = -32002 if method == "session/load" else -32601
        return [{"error": {"code": code, "message": f"cannot do {method}"}}]

    def plan_turn(self, blocks):
        # Blocks before the last hold the agent's instructions.
        *before, prompt = blocks
        if prompt.startswith("[Culture] ") and "of your owners" in prompt.partition("\n")[0]:
            prompt = prompt.partition("\n\n")[2]
        if path := os.environ.get("FAKE_ACP_LOG"):
            entry = {
                "prompt": prompt,
                "before": before,
                "session": self.session,
                "pid": os.getpid(),
            }
            with open(path, "ab", buffering=0) as log:  # One write, so agents can share the file.
                log.write(json.dumps(entry).encode() + b"\n")
        echo = [{"wait": float(os.environ.get("FAKE_ACP_DELAY", 0))}, {"say": f"echo: {prompt}"}]
        return self.script.get(prompt, echo)

    def perform(self, steps):
        for step in steps:
            [(action, value)] = step.items()
            if action in ("result", "error"):
                return step
            if getattr(self, f"do_{action}")(value) == "cancelled":
                return {"result": {"stopReason": "cancelled"}}
        return {"result": {"stopReason": "end_turn"}}

    def do_end(self, reason):
        self.answer(result={"stopReason": reason})

    def do_update(self, update):
        self.send(method="session/update", params={"sessionId": self.session, "update": update})

    def do_say(self, text):
        content = {"type": "text", "text": text}
        self.do_update({"sessionUpdate": "agent_message_chunk", "content": content})

    def do_permission(self, call):
        """Goes on only if allowed once, as some real agents do."""
        params = {"sessionId": self.session, "toolCall": call, "options": OPTIONS}
        self.send(id=1, method="session/request_permission", params=params)
        while "method" in (answer := self.read()):
            pass
        allowed = answer.get("result") == {"outcome": {"outcome": "selected", "optionId": "3"}}
        return None if allowed else "cancelled"

    def do_wait(self, seconds):
        deadline = time.monotonic() + seconds
        while message := self.read(max(0, deadline - time.monotonic())):
            if message.get("method") == "session/cancel":
                return "cancelled"
        return None

    def do_until(self, path):
        while not os.path.exists(path):
            if self.do_wait(0.05):
                return "cancelled"
        return None

    def do_raw(self, text):
        sys.stdout.write(text)
        sys.stdout.flush()

    def do_stderr(self, text):
        print(text, file=sys.stderr, flush=True)

    do_ignore = staticmethod(time.sleep)
    do_close = staticmethod(os.close)
    do_exit = staticmethod(sys.exit)

    def send(self, **message):
        self.do_raw(json.dumps({"jsonrpc": "2.0", **message}) + "\n")

    def read(self, timeout=None):
        while b"\n" not in self.unread:
            if not select.select([0], [], [], timeout)[0]:
                return None
            if not (data := os.read(0, 2**20)):
                sys.exit()
            self.unread += data
        line, _, self.unread = self.unread.partition(b"\n")
        return json.loads(line)


if __name__ == "__main__":
    Agent().serve()
