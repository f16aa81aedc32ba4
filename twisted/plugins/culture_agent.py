from culture.services.hangups import DaemonMaker

agent = DaemonMaker(
    "Culture agent", "culture.services.agent", "A coding agent on Culture's IRC.", "culture-agent"
)
