"""The parts of the harness that touch a socket, a process, a file or a timer."""
