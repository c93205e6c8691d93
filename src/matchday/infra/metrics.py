"""Every metric. A label's values come from our own code, never from a request or a table.

Processes behind one port write these to shared files, where each update costs a lock. So the busy
paths count by the batch, or hand their counts over once a second.
"""

from collections.abc import Sequence
from typing import Literal

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


def _gauge(
    name: str,
    meaning: str,
    labels: Sequence[str] = (),
    over_processes: Literal["livesum", "livemin", "livemax", "livemostrecent"] = "livemostrecent",
) -> Gauge:
    return Gauge(f"matchday_{name}", meaning, labels, multiprocess_mode=over_processes)


# From API processes.
REQUESTS = Counter("matchday_requests", "Requests answered.", ["kind", "route", "status"])
REQUEST_SECONDS = Histogram(
    "matchday_request_seconds", "Until the answer begins. Sampled.", ["kind"], buckets=SECONDS
)
SHED = Counter("matchday_shed_requests", "Requests refused for overload.", ["kind"])
IN_FLIGHT = _gauge("requests_in_flight", "Requests not yet answered.", ["kind"], "livesum")
PRESSURE = _gauge("pressure", "Above 0 reads are shed, and above 1 writes.", (), "livemax")
STREAMS = _gauge("streams", "Open event streams.", (), "livesum")
BATCH_SIZE = Histogram(
    "matchday_batch_size", "Requests in a batch.", ["work"], buckets=(1, 4, 16, 64, 256, 1_000)
)
BATCH_SECONDS = Histogram("matchday_batch_seconds", "For a batch.", ["work"], buckets=SECONDS)

# From every process.
HEARTBEAT = _gauge(
    "heartbeat_timestamp_seconds", "The stalest event loop's last turn.", ["role"], "livemin"
)
SERVER_UP = _gauge("server_up", "Whether a database or Valkey answers.", ["server"], "livemin")
DASK_FALLBACKS = Counter("matchday_dask_fallbacks", "Work done locally, not on Dask.", ["work"])

# From workers.
JOBS = Counter("matchday_jobs", "Jobs and crons that ended.", ["name", "result"])
JOB_SECONDS = Counter("matchday_job_seconds", "Time spent in jobs and crons.", ["name"])

# Of the whole installation. Every worker reports the same, so take the highest.
SURVEYED = _gauge("survey_timestamp_seconds", "When a part was last read.", ["part"])
JOB_WAIT = _gauge("job_wait_seconds", "How long the oldest due job has waited.", ["database"])
OUTBOX_ROWS = _gauge("outbox_rows", "Batches of events not yet relayed.", ["database"])
OUTBOX_AGE = _gauge("outbox_age_seconds", "Of the oldest batch not yet relayed.", ["database"])
RUN_STAGE = _gauge("run_stage_seconds", "The longest time in one stage.", ["kind", "state"])
FAILED_RUNS = _gauge("failed_runs", "Runs that wait for a person.", ["kind", "stage"])
CLOSE_OVERDUE = _gauge("close_overdue_seconds", "Since the deadline of a match not yet closed.")
FEED_LAG = _gauge("feed_lag_seconds", "How far a provider trails another in a live match.")
FEED_SILENCE = _gauge("feed_silence_seconds", "Since a live match's last event.")
PLANNED = {
    name: _gauge(f"planned_{name}", f"{meaning} that the capacity plan asks for now.")
    for name, meaning in {
        "api_processes": "API processes",
        "workers": "Workers",
        "database_cores": "PostgreSQL cores, over all shards,",
        "cache_bytes": "Valkey memory",
    }.items()
}
