"""Accounts and logins: ``culture user``, ``culture console``, and the user's own login."""
