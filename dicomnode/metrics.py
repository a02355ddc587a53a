"""What this process has counted since it started. No label ever holds patient data."""

from prometheus_client import Counter, Histogram

OBJECTS = Counter("ccta_received_objects", "C-STORE requests, by the status of the answer.", ["status"], registry=None)
RUNS = Counter("ccta_runs", "Runs that ended in this process.", ["ending"], registry=None)
ANALYSIS_SECONDS = Histogram(
    "ccta_analysis_seconds",
    "From the files to the result objects.",
    buckets=(1, 2, 5, 10, 20, 60, 180, 600),
    registry=None,
)
