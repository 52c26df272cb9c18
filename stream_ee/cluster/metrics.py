"""Prometheus metrics that only a cluster has."""

from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from stream_ee.cluster.overview import Overview
from stream_ee.daemon.metrics import gauge


class ClusterMetrics(Collector):
    def __init__(self, overview: Callable[[], Overview]) -> None:
        self._overview = overview

    def collect(self) -> Iterator[GaugeMetricFamily]:
        overview = self._overview()
        workers = sum(not each.fault for each in overview.workers)
        yield gauge("cluster_workers", "Workers that can take work.", workers)
        yield gauge("cluster_servers", "NATS servers that are up.", sum(overview.servers.values()))
        yield gauge("cluster_unowned", "Partitions that have no worker.", len(overview.unowned))
        yield gauge("cluster_warnings", "Warnings on the System page.", len(overview.warnings))
