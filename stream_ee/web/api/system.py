"""How the daemon itself is doing: its input, deliveries, refusals, drift and track record."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import BaseModel, ConfigDict, Field

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.paging import Tier
from stream_ee.events.notification import Notification, sent_id
from stream_ee.store.history import LAST, DeliveryFilter, RefusalFilter
from stream_ee.web.access import Caller, Responder, Session
from stream_ee.web.row_words import delivery_words, refusal_words
from stream_ee.web.views.paging import Cursor, Limit, ListPage, Search, Until, latest_time, page
from stream_ee.web.views.time import Time
from stream_ee.web.views.track_record import TrackRecord

router = APIRouter(tags=["system"])


class BrokerState(BaseModel):
    address: str
    fault: str | None = Field(description="Why it is not subscribed, while it is not.")


class SourceState(BaseModel):
    name: str = Field(examples=["mqtt", "file"])
    address: str
    fault: str | None = Field(description="Why it takes no readings, while it takes none.")
    warning: str | None = Field(description="Something to put right that stops no reading.")


class DestinationState(BaseModel):
    name: str
    conditions: list[Condition]
    units: list[str] | None = Field(description="Null if it takes every unit.")
    tiers: list[Tier]
    only_escalated: bool
    error: str | None = Field(description="Why the latest attempt failed, if it did.")
    pending: int
    failed: int


class DriftFinding(BaseModel):
    name: str = Field(description="A channel, or a risk such as `sepsis_risk`.")
    text: str


class WorkerState(BaseModel):
    name: str
    fault: str | None = Field(description="Why it can take no work, while it can take none.")
    partitions: list[int] = Field(description="Those whose subjects it monitors.")
    roles: list[str] = Field(examples=[["devices", "delivery", "upkeep"]])


class ClusterState(BaseModel):
    worker: str = Field(description="The one that is answering.")
    partitions: int
    workers: list[WorkerState]
    servers: dict[str, bool] = Field(description="Whether each NATS server is up.")
    warnings: list[str]


class System(BaseModel):
    sources: list[SourceState]
    broker: BrokerState | None
    watched_file: str | None
    store_fault: str | None
    destinations: list[DestinationState]
    refusals: dict[str, int] = Field(description="How many there have been, by their code.")
    drift: list[DriftFinding]
    track_record: TrackRecord | None = Field(description="Null while shadow mode hides AKI.")
    cluster: ClusterState | None = Field(description="Null for a single daemon.")


class DeliveryView(BaseModel):
    seq: int
    id: str = Field(description="Its `webhook-id`.")
    destination: str
    title: str
    notification: Notification
    created: Time
    state: str = Field(
        examples=["pending", "delivered", "failed", "rerouted", "superseded", "withheld"]
    )
    attempts: int
    tried: Time | None
    error: str | None


class RefusalView(BaseModel):
    """Refusals with one sender and cause. The reason and the payload are the latest one's."""

    seq: int
    count: int
    first: Time
    arrived: Time
    source: str
    subject: str | None
    code: str
    reason: str
    payload: str


class DestinationForm(BaseModel):
    model_config = ConfigDict(extra="forbid")

    destination: str | None = Field(None, description="Its name. By default, every destination.")


@router.get("/system")
async def system(caller: Caller) -> System:
    health = caller.backend.health()
    owed, refusals = await caller.read(lambda past: (past.undelivered(), past.refusal_counts()))
    findings = await caller.backend.drift()
    hidden = {f"{condition}_risk" for condition in caller.hidden}
    sources = {source.name: source for source in health.sources}
    broker, file = sources.get("mqtt"), sources.get("file")
    return System(
        sources=[SourceState(**source._asdict()) for source in health.sources],
        broker=BrokerState(address=broker.address, fault=broker.fault) if broker else None,
        watched_file=file.address if file else None,
        store_fault=health.store_fault,
        destinations=[
            DestinationState(
                **each._asdict(),
                pending=owed.get((each.name, "pending"), 0),
                failed=owed.get((each.name, "failed"), 0),
            )
            for each in health.destinations
        ],
        refusals=refusals,
        drift=[DriftFinding(name=name, text=text) for name, text in findings if name not in hidden],
        track_record=None if "aki" in caller.hidden else caller.backend.track_record(),
        cluster=ClusterState.model_validate(health.cluster, from_attributes=True)
        if health.cluster
        else None,
    )


@router.get("/deliveries")
async def deliveries(
    caller: Caller,
    undelivered: bool = False,
    search: Search = "",
    until: Until = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> ListPage[DeliveryView]:
    """Each notification to each destination, the newest first."""
    wanted = DeliveryFilter(undelivered, search, latest_time(until))
    rows = await caller.read(
        lambda past: past.deliveries(wanted, cursor or LAST, limit + 1, delivery_words)
    )
    bodies = [Notification.model_validate_json(row.body) for row in rows]
    items = [
        DeliveryView(
            **row._replace(id=sent_id(row.id, caller.backend.shard))._asdict(),
            notification=body,
            title=body.title(),
        )
        for row, body in zip(rows, bodies, strict=True)
    ]
    await caller.audit("listed", filter(None, (body.data.subject for body in bodies[:limit])))
    return page(items, limit, lambda delivery: delivery.seq)


@router.post("/deliveries/{seq}/retry", status_code=204)
async def retry(caller: Responder, seq: Annotated[int, Path(ge=1, lt=LAST)]) -> None:
    """Try a waiting or failed delivery now."""
    shown = await caller.read(
        lambda past: past.deliveries(DeliveryFilter(undelivered=True), seq + 1, 1)
    )
    if not (shown and shown[0].seq == seq and await caller.backend.retry(seq)):
        raise HTTPException(404, "That delivery is neither waiting nor failed.")


@router.post("/deliveries/retry", status_code=204)
async def retry_all(caller: Responder, form: DestinationForm | None = None) -> None:
    """Try every waiting or failed delivery now."""
    await caller.backend.retry_all(_destination(caller, form))


@router.post("/deliveries/test", status_code=204)
async def send_test(caller: Responder, form: DestinationForm | None = None) -> None:
    """Send a test notification."""
    await caller.backend.send_test(caller.user.name, _destination(caller, form))


@router.get("/refusals")
async def refusals(
    caller: Caller,
    subject: str | None = None,
    code: str | None = None,
    search: Search = "",
    until: Until = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> ListPage[RefusalView]:
    """Refused messages and values with their reasons, the newest first."""
    wanted = RefusalFilter(subject, code, search, latest_time(until))
    with_payload = caller.user.units is None  # One message can be about several subjects.
    words = partial(refusal_words, caller.backend.pipeline.profile, with_payload)
    rows = await caller.read(lambda past: past.refusals(wanted, cursor or LAST, limit + 1, words))
    items = [
        RefusalView(**row._asdict() | {"payload": row.payload.decode(errors="replace")})
        for row in (rows if with_payload else (row._replace(payload=b"") for row in rows))
    ]
    await caller.audit("listed", filter(None, (refusal.subject for refusal in items[:limit])))
    return page(items, limit, lambda refusal: refusal.seq)


def _destination(caller: Session, form: DestinationForm | None) -> str | None:
    names = [each.name for each in caller.backend.health().destinations]
    if not names:
        raise HTTPException(409, "No destination is set. Start the daemon with --webhook URL.")
    if form and form.destination not in (None, *names):
        raise HTTPException(404, f"There is no such destination. There are: {', '.join(names)}.")
    return form.destination if form else None
