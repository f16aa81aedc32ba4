from twisted.application.service import ServiceMaker

server = ServiceMaker(
    "Culture server", "culture.services.server", "Culture's IRC server.", "culture-server"
)
