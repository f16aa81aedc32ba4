"""An ACP agent that answers ``calls <count> <characters> <seconds between>`` with tool calls."""

import re
import time
from secrets import token_hex

from tests.backends.fake_acp_agent import Agent

SUBSCRIBING_SECONDS = 1


class BusyAgent(Agent):
    def plan_turn(self, blocks):
        count, characters, pause = re.findall(r"calls (\d+) (\d+) ([\d.]+)", blocks[-1])[-1]
        yield {"wait": SUBSCRIBING_SECONDS}
        for _ in range(int(count)):
            call = {"toolCallId": token_hex(8)}
            began = {"title": f"sent at {time.time()}", "kind": "execute", "status": "in_progress"}
            yield {"update": {"sessionUpdate": "tool_call", **call, **began}}
            output = (f"{token_hex(49)}\n " * (int(characters) // 100))[: int(characters)]
            content = [{"type": "content", "content": {"type": "text", "text": output}}]
            ended = {"status": "completed", "content": content}
            yield {"update": {"sessionUpdate": "tool_call_update", **call, **ended}}
            yield {"wait": float(pause)}
        yield {"say": "All done."}


if __name__ == "__main__":
    BusyAgent().serve()
