"""The running node: receiving, analysing and sending, each step recorded so that any of them can be resumed."""
