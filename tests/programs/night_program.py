"""The cheap ACP agent, doing what the last word of a request says. Run it with ``python -S -m``."""

from tests.backends.fake_acp_agent import Agent

STEPS = {
    "hang": [{"wait": 600}],
    "deploy": [
        {"permission": {"toolCallId": "1", "title": "make deploy", "kind": "execute"}},
        {"say": "Deployed."},
    ],
}


class NightAgent(Agent):
    has_failed = False

    def plan_turn(self, blocks):
        echo, word = super().plan_turn(blocks), blocks[-1].split()[-1]
        if word == "flaky" and not self.has_failed:
            self.has_failed = True
            return [{"error": {"code": -32602, "message": "the tool broke"}}]
        return STEPS.get(word, echo)


if __name__ == "__main__":
    NightAgent().serve()
