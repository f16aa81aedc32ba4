from twisted.application.service import ServiceMaker

agent = ServiceMaker(
    "Culture agent", "culture.services.agent", "A coding agent on Culture's IRC.", "culture-agent"
)
