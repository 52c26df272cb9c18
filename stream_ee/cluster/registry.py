"""What a cluster is, kept in one key-value entry, and how a data folder comes to be part of it."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue
from pydantic import BaseModel

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import Millis
from stream_ee.cluster.agreement import check_alike, scoring_of
from stream_ee.cluster.checkpoints import Checkpoint, Checkpoints
from stream_ee.cluster.connection import JetStream
from stream_ee.cluster.log import Header, Log, OutOfStepError
from stream_ee.cluster.progress import Progress, begin_following
from stream_ee.cluster.replica import check_in_step
from stream_ee.cluster.roster import WorkerStatus
from stream_ee.daemon.settings import Settings
from stream_ee.logs import log
from stream_ee.models.pipeline import Pipeline
from stream_ee.notify.signing import signing_keys
from stream_ee.store import database
from stream_ee.store.database import get_meta
from stream_ee.store.store import check_profile, open_store

DEFAULT_PARTITIONS = 1
"""More cut each batch into small ones, which cost about as much as sharing the work saves."""
_BUCKET, _KEY = "registry", "cluster"


class Cluster(BaseModel):
    id: str
    format: int
    partitions: int
    profile: Profile
    checkpoints: list[Checkpoint]
    """The latest comes last. The log is kept from the first."""


class _Entry(NamedTuple):
    cluster: Cluster
    revision: int


class Registry:
    def __init__(self, log: Log, checkpoints: Checkpoints) -> None:
        self._log, self._checkpoints = log, checkpoints
        self._retrying = log.jetstream.retrying

    @classmethod
    async def open(cls, jetstream: JetStream, log: Log) -> Self:
        await jetstream.make_bucket(_BUCKET)
        return cls(log, await Checkpoints.open(jetstream))

    async def join(
        self, settings: Settings, pipeline: Pipeline, others: Sequence[WorkerStatus]
    ) -> Cluster:
        """Make the data folder a copy that can follow the log. The first worker's is the origin."""
        if not (entry := await self._read()):
            await self._retrying(partial(self._begin, settings, pipeline))
        elif entry.cluster.format < database.FORMAT:
            await self._check_can_upgrade(entry.cluster, settings.data_dir, others)
            await self._retrying(partial(self._begin, settings, pipeline, entry.revision))
        entry = await self._read()
        assert entry
        cluster, folder = entry.cluster, settings.data_dir
        _check_settings(cluster, settings, pipeline.profile)
        check_alike(scoring_of(settings, pipeline), others)
        if not await self._can_follow(cluster, folder):
            log.info("Fetching the cluster's data")
            await self._retrying(lambda: self._checkpoints.restore(cluster.checkpoints[-1], folder))
        if cluster.profile != pipeline.profile:
            cluster.profile = pipeline.profile
            await self._retrying(partial(self._write, cluster, entry.revision))
        return cluster

    async def checkpoint_if_due(self, folder: Path, every: Millis) -> None:
        """Two are kept, with the log since the older, for workers that are slow or stopped."""
        entry = await self._read()
        if not entry or now() - entry.cluster.checkpoints[-1].time < every:
            return
        previous = entry.cluster.checkpoints[-1]
        if await self._log.end() == previous.position:
            return
        latest = await self._checkpoints.save(folder)
        entry.cluster.checkpoints = [previous, latest]
        if latest.position >= previous.position and await self._write(*entry):
            await self._log.trim(keep_from=previous.position)
            await self._checkpoints.keep_only(entry.cluster.checkpoints)
            log.info("Saved a checkpoint", position=latest.position)

    async def _check_can_upgrade(
        self, cluster: Cluster, folder: Path, others: Sequence[WorkerStatus]
    ) -> None:
        """Only its own release can apply a log. So the folder must hold all of it already."""
        earlier = "The cluster's data is of an earlier release, and nothing was changed"
        if others:
            raise InputError(f"{earlier}. To upgrade it, first stop the worker {others[0].name}.")
        if not await self._holds_the_whole_log(cluster, folder):
            raise InputError(
                f"{earlier}: {folder} does not hold all of it. To upgrade it, start this release "
                "on the folder of the worker that stopped last. If that is this one, run the "
                "earlier release on it until it is ready, and stop it again."
            )

    async def _holds_the_whole_log(self, cluster: Cluster, folder: Path) -> bool:
        if not database.exists(folder):
            return False
        with closing(database.read_as_stored(folder)) as db:
            if Progress(db).cluster != cluster.id or not await self._can_follow(cluster, folder):
                return False
            position, _ = Progress(db).last()
        # An upgrade that was cut short leaves a record with no changes.
        while record := await self._retrying(partial(self._log.read, position + 1)):
            if record.changes:
                return False
            position = record.position
        return True

    async def _begin(self, settings: Settings, pipeline: Pipeline, revision: int = 0) -> None:
        """If several workers begin at once, the first to write the entry has begun the cluster.

        `revision` is that of the entry to replace. The devices' queue is left as it is.
        """
        folder, first = settings.data_dir, Header()
        with open_store(folder, pipeline) as store:
            # A worker's folder that begins a new cluster has its subjects' clocks by partition.
            earlier = get_meta(store.db, "partitions")
            partitions = int(earlier or settings.partitions or DEFAULT_PARTITIONS)
            signing_keys(settings.destinations, settings.signing_secret, folder)
            position = await self._log.append(first, [])
            mark = partial(
                begin_following, position=position, cluster=first.id, partitions=partitions
            )
            checkpoint = await self._checkpoints.save(folder, mark)
            cluster = Cluster(
                id=first.id,
                format=database.FORMAT,
                partitions=partitions,
                profile=pipeline.profile,
                checkpoints=[checkpoint],
            )
            await self._retrying(partial(self._write, cluster, revision))
            if (entry := await self._read()) and entry.cluster.id == first.id:
                mark(folder)
                (subjects,) = store.db.execute("SELECT count(*) FROM subjects").fetchone()
                origin = f"with this folder's {subjects:,} subjects" if subjects else "with no data"
                log.info(f"Began a new cluster, {origin}", partitions=partitions)

    async def _can_follow(self, cluster: Cluster, folder: Path) -> bool:
        """False if the folder is to be replaced, which loses nothing."""
        if not database.exists(folder):
            return False
        with closing(database.read_as_stored(folder)) as db:
            progress = Progress(db)
            if progress.cluster == cluster.id:
                with suppress(OutOfStepError):
                    await self._retrying(partial(check_in_step, self._log, progress))
                    await self._retrying(partial(self._log.read, progress.last()[0] + 1))
                    return True
            elif any(db.execute("SELECT 1 FROM subjects UNION ALL SELECT 1 FROM users")):
                raise InputError(
                    f"{folder} holds subjects or users that are not this cluster's, and was not "
                    "changed. Only a cluster's first worker can bring data in. To bring this "
                    'in, see "Beginning again" in docs/cluster.md. To join without it, give this '
                    "worker an empty --data-dir."
                )
        return False

    async def _bucket(self) -> KeyValue:
        return await self._log.jetstream.api.key_value(self._log.jetstream.name(_BUCKET))

    async def _read(self) -> _Entry | None:
        async def read() -> _Entry | None:
            with suppress(KeyNotFoundError):
                found = await (await self._bucket()).get(_KEY)
                return _Entry(Cluster.model_validate_json(found.value or b""), found.revision or 0)
            return None

        return await self._retrying(read)

    async def _write(self, cluster: Cluster, revision: int) -> bool:
        """False if the entry has changed since that revision."""
        with suppress(KeyWrongLastSequenceError):
            await (await self._bucket()).update(_KEY, cluster.model_dump_json().encode(), revision)
            return True
        return False


def _check_settings(cluster: Cluster, settings: Settings, given: Profile) -> None:
    if cluster.format != database.FORMAT:
        raise InputError(
            f"The cluster's data has format {cluster.format}, and this release's has "
            f"{database.FORMAT}. Run the same release of stream-ee on every worker."
        )
    if settings.partitions not in (None, cluster.partitions):
        raise InputError(
            f"The cluster has {cluster.partitions} partitions, which cannot be changed. "
            "Leave out the setting partitions."
        )
    check_profile(cluster.profile, given, "The cluster", "Use that profile, or another --prefix.")
