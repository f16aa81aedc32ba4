"""``culture service``: running Culture under systemd, launchd or supervisord."""
