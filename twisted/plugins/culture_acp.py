from culture.backends.acp.backend import AcpBackend

acp = AcpBackend()
