"""IRC as data: no sockets, no clock, no Twisted."""
