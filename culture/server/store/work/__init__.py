"""The tables of work: agents, their requests, approvals and spending."""
