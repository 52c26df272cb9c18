"""For `stream-ee check`: tries each NATS server and each other shard, and changes nothing."""

import asyncio
from contextlib import suppress

from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError

from stream_ee.cluster.address import (
    CancellableClient,
    NatsAddress,
    in_plain_words,
    version_warning,
)
from stream_ee.cluster.calls import Calls
from stream_ee.cluster.connection import JetStream
from stream_ee.cluster.device_queue import subjects_under
from stream_ee.cluster.leases import LeaseBucket
from stream_ee.cluster.roster import find_workers
from stream_ee.cluster.shard_backend import silence_of
from stream_ee.daemon.checkup import CheckResult
from stream_ee.daemon.settings import Settings

_SECONDS = 5


async def check_cluster(settings: Settings) -> list[CheckResult]:
    for prefix in settings.prefix, *settings.shards:
        subjects_under(prefix)
    addresses = NatsAddress(settings).one_by_one()
    results = await asyncio.gather(*(_check(each, settings.prefix) for each in addresses))
    others = [each for each in settings.shards if each != settings.prefix]
    if others and not all(fault for _, fault in results):
        async with JetStream.at(NatsAddress(settings), settings.prefix) as jetstream:
            calls = Calls(jetstream, settings.prefix, settings.shards)
            results += await asyncio.gather(*(_check_shard(calls, each) for each in others))
    return results


async def _check_shard(calls: Calls, shard: str) -> CheckResult:
    return CheckResult(f"shard {shard}", await silence_of(calls, shard))


async def _check(address: NatsAddress, prefix: str) -> CheckResult:
    jetstream, what, fault = JetStream(prefix), f"NATS server {address}", "no answer"

    async def note(error: Exception) -> None:
        nonlocal fault
        fault = in_plain_words(error)

    try:
        async with asyncio.timeout(_SECONDS), address.connected(CancellableClient, note) as client:
            jetstream.server, jetstream.clients[address] = address, client
            await jetstream.api.account_info()
            state = "no cluster yet: the first worker to run begins one from its data folder"
            with suppress(NotFoundError):
                names = [each.name for each in await find_workers(LeaseBucket(jetstream))]
                state = f"workers running: {', '.join(names) or 'none'}"
            state = ". ".join(filter(None, [state, version_warning(client)]))
    except NatsError as error:
        return CheckResult(what, f"JetStream does not answer: {in_plain_words(error)}")
    except TimeoutError:
        return CheckResult(what, fault)
    return CheckResult(f"{what} ({state})")
