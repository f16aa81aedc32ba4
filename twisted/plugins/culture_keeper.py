from twisted.application.service import ServiceMaker

keeper = ServiceMaker(
    "Culture keeper",
    "culture.services.keeper",
    "Restarts Culture's daemons. The culture command starts it.",
    "culture-keeper",
)
