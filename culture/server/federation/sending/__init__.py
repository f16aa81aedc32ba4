"""What a peer is sent of this server's log."""
