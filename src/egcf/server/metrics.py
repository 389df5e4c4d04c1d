"""Prometheus metrics. Labels hold route patterns and status codes, never an id."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self._own = own = CollectorRegistry()
        self.requests = Histogram(
            "egcf_request_seconds", "Time to answer.", ["route", "status"], buckets=_BUCKETS, registry=own
        )
        self.reloads = Counter("egcf_reloads", "New files, once for each worker.", ["outcome"], registry=own)
        self.posted = Counter("egcf_posted_reviews", "Reviews stored in the log.", registry=own)

    def text(self) -> bytes:
        """The sums over all workers."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._own)
        shared = CollectorRegistry()
        MultiProcessCollector(shared)
        return generate_latest(shared)
