"""The two open addresses, for monitors. Neither names a patient, a peer or a host."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dicom_node.ledger.health import problems
from dicom_node.web.console import Console, TheConsole
from dicom_node.web.model_metrics import model_metrics

router = APIRouter()


@router.get("/healthz")
@router.head("/healthz")
def healthz(console: TheConsole) -> Response:
    found = problems(console.ledger)
    return JSONResponse({"ok": not found, "problems": found}, 503 if found else 200)


@router.get("/metrics")
def metrics(console: TheConsole) -> Response:
    return Response(generate_latest(NodeMetrics(console)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class NodeMetrics(Collector):
    """Read from the ledger at each scrape, so that they survive a restart."""

    console: Console

    def collect(self) -> Iterator[Metric]:
        ledger = self.console.ledger
        jobs = GaugeMetricFamily("dicom_node_jobs", "Jobs in each state.", labels=["state"])
        for state, count in ledger.jobs.counts().items():
            jobs.add_metric([state], count)
        yield jobs
        for name, meaning, total in (
            ("objects_received", "DICOM objects stored.", ledger.statistics.images()),
            ("jobs_doubted", "Jobs held by their model's doubt.", ledger.statistics.doubted()),
        ):
            yield CounterMetricFamily(f"dicom_node_{name}", meaning, total)
        now, free = ledger.now(), shutil.disk_usage(self.console.data_dir).free
        stalled = now - (ledger.attempts.stalled_since() or now)
        failing = now - (ledger.deliveries.oldest_failing() or now)
        for name, meaning, value in (
            ("healthy", "1 while /healthz passes.", float(not problems(ledger))),
            ("series_arriving", "Series that wait to be planned.", ledger.statistics.arriving()),
            ("queue_stalled_seconds", "How long no worker has taken a queued job.", stalled),
            ("delivery_failing_seconds", "How long the oldest delivery has failed.", failing),
            ("disk_free_bytes", "Free space for the data folder.", free),
        ):
            yield GaugeMetricFamily(f"dicom_node_{name}", meaning, value)
        # A scanner that does not name itself goes by its sender's AE title.
        titles = {peer.ae_title for peer in self.console.config().peers.values() if peer.ae_title}
        yield from model_metrics(ledger, hidden=titles)
