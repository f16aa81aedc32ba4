from culture.backends.copilot.backend import CopilotBackend

copilot = CopilotBackend()
