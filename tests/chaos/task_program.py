"""
The cheap ACP agent, as one that does the tasks of a night. Run it with ``python -S -m``.

A task's text is its token, and then any of "shared", "careless" and "needs TOKEN". Like a model,
the program knows only what its session has been told. TASK_SESSIONS is the folder for that.
"""

import os
import re
import subprocess
from pathlib import Path

from tests.backends.fake_acp_agent import Agent

TASK = re.compile(r"^\[Task \d+\] <\S+> (job-\d+)(.*)", re.MULTILINE)


class TaskAgent(Agent):
    def plan_turn(self, blocks):
        super().plan_turn(blocks)
        memory = Path(os.environ["TASK_SESSIONS"], self.session)
        with memory.open("a") as file:
            print(blocks[-1], file=file)
        if not (task := TASK.search(memory.read_text())):
            return [{"say": "I was not told what to do."}]
        pause = {"wait": float(os.environ["FAKE_ACP_DELAY"]) / 2}
        return [pause, {"work": task.groups()}, pause, {"say": "Done."}]

    def do_work(self, task):
        token, wishes = task
        own = Path("done", token)
        # No two turns write the same, so work that is done again cannot pass for no change.
        lines = [os.urandom(8).hex(), *re.findall(r"needs \S+", wishes)]
        if "careless" in wishes and not own.exists():
            lines.append("broken")
        own.write_text("".join(f"{line}\n" for line in lines))
        if "shared" in wishes:
            landed = subprocess.check_output(["git", "show", "HEAD:shared.txt"], text=True)
            Path("shared.txt").write_text(f"{landed}{token}\n")


if __name__ == "__main__":
    TaskAgent().serve()
