"""Every fuzz target, so that the suite runs each on its seeds."""

from tests.fuzz.files import Bots, Config, Filters
from tests.fuzz.irc import Commands, Lines, Reports
from tests.fuzz.links import Frames, Parcels
from tests.fuzz.prose import Prose
from tests.fuzz.rpc import Control, Mcp, Rpc
from tests.fuzz.uploads import Pictures, Uploads

TARGETS = {
    target.__name__.lower(): target
    for target in (
        Lines,
        Commands,
        Reports,
        Frames,
        Parcels,
        Rpc,
        Control,
        Mcp,
        Filters,
        Bots,
        Config,
        Uploads,
        Pictures,
        Prose,
    )
}
