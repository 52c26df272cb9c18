"""Starts a worker: connect, join the cluster, and then serve as a single daemon does."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from stream_ee.clinical.profile import load_profile
from stream_ee.cluster.address import NatsAddress, version_warning
from stream_ee.cluster.connection import JetStream
from stream_ee.cluster.device_queue import subjects_under
from stream_ee.cluster.devices import DeviceSource
from stream_ee.cluster.leases import LeaseBucket
from stream_ee.cluster.log import Log
from stream_ee.cluster.registry import Registry
from stream_ee.cluster.roster import find_workers
from stream_ee.cluster.shards import Shards
from stream_ee.cluster.worker import Worker
from stream_ee.daemon.server import Served, listen, serving_page
from stream_ee.daemon.settings import Settings
from stream_ee.engine.engine import warm_up
from stream_ee.formats.messages.parse import Parser
from stream_ee.logs import log
from stream_ee.models.pipeline import load_pipeline
from stream_ee.store.store import open_store


@asynccontextmanager
async def serving_as_worker(settings: Settings) -> AsyncIterator[Served[Worker]]:
    """The worker works, and the ward page is served, for as long as the block lasts."""
    address = NatsAddress(settings)
    for shard in settings.shards:
        subjects_under(shard)  # It refuses a name that no cluster could have.
    pipeline = load_pipeline(load_profile(settings.profile), settings.model)
    warm_up(pipeline)  # Before connecting, since the servers drop a client that does not answer.
    listen(settings).close()  # Left open, the port would keep callers waiting while we wait.
    async with AsyncExitStack() as stack:
        log.info("Connecting to the cluster", servers=str(address))
        jetstream = await stack.enter_async_context(JetStream.at(address, settings.prefix))
        if warning := version_warning(jetstream.client):
            log.warning(warning)
        cluster_log = await Log.open(jetstream)
        parser = Parser(pipeline.profile, settings.timezone)
        devices = DeviceSource(jetstream, str(address), settings.prefix, parser)
        await devices.prepare()

        leases = await LeaseBucket.open(jetstream)
        registry = await Registry.open(jetstream, cluster_log)
        others = await jetstream.retrying(lambda: find_workers(leases))
        cluster = await registry.join(settings, pipeline, others)
        store = stack.enter_context(open_store(settings.data_dir, pipeline))
        worker = Worker(
            settings, pipeline, store, cluster_log, leases, registry, devices, cluster.partitions
        )
        listener = stack.enter_context(listen(settings))
        shards = Shards(worker)
        async with serving_page(worker, shards.backend, listener, shards.join) as served:
            yield served
