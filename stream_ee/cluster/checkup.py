"""For `stream-ee check`: tries the NATS servers, and changes nothing on them."""

import asyncio
from contextlib import suppress

from nats.errors import Error as NatsError
from nats.js.errors import NotFoundError

from stream_ee.cluster.connection import JetStream, NatsAddress
from stream_ee.cluster.devices import subjects_under
from stream_ee.cluster.leases import LeaseBucket
from stream_ee.cluster.roster import find_workers
from stream_ee.daemon.checkup import CheckResult
from stream_ee.daemon.settings import Settings

_SECONDS = 5


async def check_cluster(settings: Settings) -> CheckResult:
    address, jetstream = NatsAddress(settings), JetStream(settings.prefix)
    subjects_under(settings.prefix)
    try:
        async with (
            asyncio.timeout(_SECONDS),
            address.connected(jetstream.client, jetstream.note_error),
        ):
            await jetstream.api.account_info()
            state = "no cluster yet, so this worker's data folder would begin one"
            with suppress(NotFoundError):
                entries = await jetstream.api.key_value(jetstream.name("leases"))
                leases = LeaseBucket(jetstream, entries)
                names = [worker.name for worker in await find_workers(leases)]
                state = f"workers running: {', '.join(names) or 'none'}"
    except NatsError as error:
        return CheckResult(f"NATS servers {address}", f"JetStream does not answer: {error}")
    except TimeoutError:
        return CheckResult(f"NATS servers {address}", jetstream.error)
    return CheckResult(f"NATS servers {address} ({state})")
