"""The daemon's side of tasks: it takes jobs from the backlog, and reports what came of them."""
