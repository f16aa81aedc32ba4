from culture.services.hangups import DaemonMaker

server = DaemonMaker(
    "Culture server", "culture.services.server", "Culture's IRC server.", "culture-server"
)
