from culture.backends.claude.backend import ClaudeBackend

claude = ClaudeBackend()
