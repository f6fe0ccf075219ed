"""What a service counts, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("prm_requests", "Requests answered", ["route", "code"], registry=registry)
        self.runs = Counter("prm_runs", "Runs, by how they ended", ["ending"], registry=registry)
        self.verdicts = Counter("prm_verdicts", "Verdicts, by status", ["status"], registry=registry)
        self.run_seconds = Histogram("prm_run_seconds", "Time that work held a worker", registry=registry)
        self.queue_seconds = Histogram("prm_queue_seconds", "Time that work waited for a worker", registry=registry)
        self.waiting = Gauge("prm_waiting", "Work in the queue", registry=registry)
        self.running = Gauge("prm_running", "Work in progress", registry=registry)
