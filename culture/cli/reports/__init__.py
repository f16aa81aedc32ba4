"""``culture status`` and ``culture digest``: what the agents do now, and what they did."""
