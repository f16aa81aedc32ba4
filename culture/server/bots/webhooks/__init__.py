"""HTTP into a bot, and out of it."""
