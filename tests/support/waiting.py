from time import monotonic, sleep

_PATIENCE_SECONDS = 240  # only keeps a broken test from hanging


def wait_for(probe):
    """Poll until `probe` gives something true, and return that."""
    deadline = monotonic() + _PATIENCE_SECONDS
    while not (found := probe()):
        assert monotonic() < deadline, f"gave up waiting for {probe}"
        sleep(0.05)
    return found
