"""The git side of tasks: checkouts, checks, the branch and the evidence. All of it blocks."""
