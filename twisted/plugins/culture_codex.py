from culture.backends.codex.backend import CodexBackend

codex = CodexBackend()
