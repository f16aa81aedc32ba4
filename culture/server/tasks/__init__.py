"""The backlog: tasks, their channel, and the jobs by which agents do them."""
