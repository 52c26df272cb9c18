"""Everything that the web server asks of the daemon behind it: queries, and commands.

Each method is called on the daemon's event loop. The plain ones must be quick, and the `async`
ones do their slow work elsewhere. The web server never changes what a query returns.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.paging import Tier
from stream_ee.clinical.time import Millis
from stream_ee.engine.alert import Alert
from stream_ee.engine.chart import Chart
from stream_ee.engine.subject import Subject
from stream_ee.events.inputs import Event
from stream_ee.events.validation import Validator
from stream_ee.models.drift import Finding
from stream_ee.models.pipeline import Pipeline
from stream_ee.sources.fhir.request import Receipt
from stream_ee.sources.source import SourceHealth
from stream_ee.store.audit import AuditAction
from stream_ee.store.history import History
from stream_ee.store.users import User
from stream_ee.web.views.track_record import TrackRecord

T = TypeVar("T")


class DestinationHealth(NamedTuple):
    name: str
    conditions: Sequence[Condition]
    only_escalated: bool
    error: str | None
    """Why the latest attempt failed, if it did."""
    units: Sequence[str] | None
    tiers: Sequence[Tier]


class WorkerHealth(NamedTuple):
    name: str
    fault: str | None
    partitions: Sequence[int]
    roles: Sequence[str]


class ClusterHealth(NamedTuple):
    worker: str
    """The one that is answering."""
    partitions: int
    workers: Sequence[WorkerHealth]
    servers: Mapping[str, bool]
    warnings: Sequence[str]


class Health(NamedTuple):
    fault: str | None
    """Why readings are not being taken and stored, while they are not."""
    store_fault: str | None
    sources: Sequence[SourceHealth]
    destinations: Sequence[DestinationHealth]
    gap: str | None
    """What no worker of a cluster is doing, while there is something."""
    clock_fault: str | None = None
    """What is wrong with the machine's clock, while the senders show that something is."""
    cluster: ClusterHealth | None = None


class Backend(Protocol):
    @property
    def pipeline(self) -> Pipeline:
        """The profile and the models."""

    @property
    def validator(self) -> Validator:
        """The rules by which a device's values and times are read."""

    @property
    def shadow(self) -> tuple[Condition, ...]:
        """The conditions in shadow mode."""

    @property
    def expected_interval(self) -> Millis:
        """How often a subject should send a reading."""

    @property
    def shard(self) -> str | None:
        """This shard's name, if the cluster is one."""

    async def catch_up(self) -> None:
        """In a cluster, wait a moment for what was done through other workers to show here."""

    def is_current(self) -> bool:
        """False on a worker that may not have heard of a token's being revoked."""

    async def user(self, token: str) -> User | None:
        """Whoever holds this token, unless it is unknown, revoked or expired.

        In a shard, they have the name and the units that they have here, which may be none.
        """

    async def shards(self, token: str) -> list[str]:
        """The shards in which this token's holder has a unit."""

    async def open_session(self, user: User) -> str:
        """Make a token for someone from the identity provider, or raise an `InputError`."""

    async def end_session(self, token: str) -> None:
        """Make a token from `open_session` worthless."""

    async def audit(self, user: str, action: AuditAction, subjects: Iterable[str | None]) -> bool:
        """Note that a user saw these subjects. False if that cannot be stored yet."""

    def health(self) -> Health:
        """The state of the sources, the data folder and the destinations."""

    def metrics(self) -> bytes:
        """In Prometheus's text format."""

    def subjects(self) -> Collection[Subject]:
        """The subjects on the ward: those from whom readings are expected.

        They may lack features and an assessment, which `subject` gives.
        """

    def subject(self, name: str) -> Subject | None:
        """One of `subjects()`."""

    def is_monitored(self, subject: str) -> bool:
        """False while no worker of a cluster is known to score this subject's readings."""

    def open_alert(self, subject: str | None, condition: Condition) -> Alert | None:
        """An alert about the daemon itself, such as `broker_down`, has no subject."""

    def find_open_alert(self, id: str) -> Alert | None:
        """The open alert with this id."""

    def unmonitored_beds(self) -> list[Alert]:
        """The alert, which may be pending, of each bed that sends and is not monitored."""

    def trend(
        self, subject: str, first: Millis, last: Millis, step: Millis, most: int
    ) -> NDArray[np.float64]:
        """A few risks as they were issued. See `History.trend`."""

    def on_change(self, callback: Callable[[Collection[str]], None]) -> None:
        """After each stored batch, call back with the subjects whose chart or alerts changed."""

    async def chart(self, subject: str) -> Chart | None:
        """Any subject's chart, on the ward or discharged. None if there is no such subject."""

    async def read(self, query: Callable[[History], T], hidden: Collection[str] = ()) -> T:
        """Run `query` in a worker thread, on a history that leaves out the `hidden` conditions."""

    async def drift(self) -> Sequence[Finding]:
        """How the ward's readings and risks differ from the model's training data."""

    def track_record(self) -> TrackRecord:
        """How the AKI model has done on the stays that have ended, in every unit."""

    def exclusive(self) -> AbstractAsyncContextManager[None]:
        """While the block lasts, no colleague's action gets into such a block."""

    async def submit(self, event: Event, by: str) -> None:
        """A person's action. It is stored when this returns, or refused with an `InputError`."""

    async def take_fhir(self, body: bytes, sender: str, connection: Hashable = None) -> Receipt:
        """A FHIR resource or bundle, as JSON. It is stored when this returns."""

    async def send_test(self, by: str, destination: str | None = None) -> None:
        """Send a test notification to one destination or, by default, to each."""

    async def retry(self, seq: int) -> bool:
        """Try a waiting or failed delivery now. False if there is none with that number."""

    async def retry_all(self, destination: str | None = None) -> None:
        """Try every waiting or failed delivery now, for one destination or for each."""
