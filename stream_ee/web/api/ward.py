"""The ward as a whole: what it monitors, who is on it, and the live stream."""

import asyncio
import json
from collections.abc import AsyncIterator
from itertools import count
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel, Field

from stream_ee.clinical.channel import Channel
from stream_ee.clinical.clock import now
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.time import MINUTE
from stream_ee.engine.active_alerts import LONGEST_SNOOZE
from stream_ee.events.care_units import is_among, unit_key
from stream_ee.store.users import Role
from stream_ee.web.access import Caller, KnownCaller, Session
from stream_ee.web.tile_cache import CachedTile, TileCache
from stream_ee.web.views.alert import AlertView, alert_view
from stream_ee.web.views.bed import BedTile, bed_tile
from stream_ee.web.views.paging import Cursor, Limit, ListPage, Search, page
from stream_ee.web.views.tile import Tile
from stream_ee.web.views.time import Time
from stream_ee.web.views.treatment import TreatmentKind, treatment_kinds
from stream_ee.web.views.urgency import top_of
from stream_ee.web.views.value import key_channels

router = APIRouter(tags=["ward"])

_STEP = 0.5
"""Seconds between two looks at the ward, in the live stream."""
_STEPS_FOR_A_STATUS = 2
_MOST_URGENT = 200

Unit = Annotated[str | None, Query(description="Only this care unit, or `none`.")]


class ThresholdsView(BaseModel):
    watch: float
    alert: float


class WardView(BaseModel):
    user: str
    role: Role
    units: tuple[str, ...] | None = Field(description="The caller sees only these. Null means all.")
    auditor: bool = Field(description="The caller may read the audit.")
    expires: Time | None = Field(description="When the caller's token stops working.")
    shard: str | None = Field(description="Its name, if the cluster is a shard.")
    profile: str
    species: str
    channels: dict[str, Channel]
    key_channels: list[str] = Field(description="Vital signs and the profile's own channels.")
    treatments: dict[str, TreatmentKind] = Field(description="How each one is given.")
    slot_minutes: float
    ee_window_minutes: float | None
    longest_snooze_minutes: float
    model: str
    simulated: bool = Field(description="The model was trained on simulated data.")
    conditions: dict[str, str] = Field(description="Each one's label. Deterioration comes first.")
    thresholds: dict[Condition, ThresholdsView] = Field(
        description="For each condition with a model."
    )
    shadow: list[Condition] = Field(description="These conditions page nobody.")
    hidden: list[Condition] = Field(description="The caller is told nothing about these.")


class Status(BaseModel):
    time: Time
    fault: str | None = Field(description="Why readings are not being taken, while they are not.")
    gap: str | None = Field(description="What no worker of a cluster is doing, if anything.")
    broker_down: AlertView | None
    system_fault: AlertView | None
    uncharted: AlertView | None = Field(description="Critical values whose subject is not known.")
    unmonitored: list[BedTile] = Field(description="Beds that send and are not monitored.")
    failing: list[str] = Field(description="Destinations whose latest delivery did not succeed.")
    unplaced: int = Field(description="How many subjects the caller cannot see for want of a unit.")


class Urgent(BaseModel):
    ward: WardView
    status: Status
    warnings: list[str] = Field(description="What to put right in a cluster.")
    subjects: int = Field(description="How many the caller can see, urgent or not.")
    empty_units: list[str] = Field(description="The caller's units that have no subject.")
    items: list[Tile] = Field(description="The urgent ones, the most urgent first.")
    more: int = Field(description="How many urgent ones are left out.")


class Discharged(BaseModel):
    subject: str
    last_event: Time
    stay: int | None = Field(description="The finished stay, if the subject has since come back.")


@router.get("/ward")
async def ward(caller: KnownCaller) -> WardView:
    """The caller, the profile and the model. None of it changes while the daemon runs."""
    pipeline, profile = caller.backend.pipeline, caller.backend.pipeline.profile
    return WardView(
        user=caller.user.name,
        role=caller.user.role,
        units=caller.user.units,
        auditor=caller.user.auditor,
        expires=caller.user.expires,
        shard=caller.backend.shard,
        profile=profile.name,
        species=profile.species,
        channels=profile.channels,
        key_channels=key_channels(profile),
        treatments=treatment_kinds(profile),
        slot_minutes=profile.slot_minutes,
        ee_window_minutes=profile.ee_window_minutes,
        longest_snooze_minutes=LONGEST_SNOOZE / MINUTE,
        model=pipeline.shown_name,
        simulated=pipeline.simulated,
        conditions=profile.labels,
        thresholds={
            condition: ThresholdsView(watch=levels[0], alert=levels[1])
            for condition in profile.rated
            if (levels := pipeline.thresholds(condition))
        },
        shadow=list(caller.backend.shadow),
        hidden=list(caller.hidden),
    )


@router.get("/status")
async def status(caller: KnownCaller) -> Status:
    """Whether readings come in and notifications go out."""
    health = caller.backend.health()
    down = caller.backend.open_alert(None, "broker_down")
    fault = caller.backend.open_alert(None, "system_fault")
    is_current = caller.whole.is_current()
    uncharted = caller.backend.open_alert(None, "uncharted") if is_current else None
    beds = caller.backend.unmonitored_beds() if is_current else ()
    return Status(
        time=now(),
        fault=health.fault,
        gap=health.gap,
        broker_down=alert_view(down, ()) if down else None,
        system_fault=alert_view(fault, ()) if fault else None,
        uncharted=alert_view(uncharted, ()) if uncharted else None,
        unmonitored=[bed_tile(caller.backend.pipeline.profile, each) for each in beds],
        failing=[each.name for each in health.destinations if each.error],
        unplaced=0
        if is_among(None, caller.user.units)
        else sum(each.unit is None for each in caller.whole.subjects()),
    )


@router.get("/subjects", response_model=ListPage[Tile])
async def subjects(
    request: Request, caller: Caller, unit: Unit = None, cursor: Cursor = None, limit: Limit = 200
) -> Response:
    """Subjects from whom readings are expected, the most urgent first."""
    tiles = _shown(await _cache(request.app, caller).tiles(), caller, unit)
    skip = max(cursor or 0, 0)
    found = page(_by_urgency(tiles)[skip : skip + limit + 1], limit, lambda _: skip + limit)
    await caller.audit("listed", found.items)
    items = ",".join(tiles[name].json for name in found.items)
    body = f'{{"items":[{items}],"next":{json.dumps(found.next)}}}'
    return Response(body, media_type="application/json")


@router.get("/urgent", response_model=Urgent)
async def urgent(request: Request, caller: Caller) -> Response:
    """The ward at a glance: its health, and who has a page or a critical value, or is not heard."""
    tiles = _shown(await _cache(request.app, caller).tiles(may_lag=True), caller, None)
    least = top_of("notice")
    names = _by_urgency({name: tile for name, tile in tiles.items() if tile.urgency > least})
    await caller.audit("listed", listed := names[:_MOST_URGENT])
    cluster = caller.backend.health().cluster
    in_use = {unit_key(each.unit) for each in caller.backend.subjects()}
    rest = Urgent(
        ward=await ward(caller),
        status=await status(caller),
        warnings=list(cluster.warnings) if cluster else [],
        subjects=len(tiles),
        empty_units=[each for each in caller.user.units or () if unit_key(each) not in in_use],
        more=len(names) - len(listed),
        items=[],
    ).model_dump_json(exclude={"items"})
    items = ",".join(tiles[name].json for name in listed)
    return Response(f'{{"items":[{items}],{rest[1:]}', media_type="application/json")


@router.get("/subjects/discharged")
async def discharged(
    caller: Caller,
    search: Search = "",
    readmitted: Annotated[bool, Query(description="Also those who have come back.")] = False,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> ListPage[Discharged]:
    """Subjects who have left and whose names match `search`, the latest first."""
    skip = max(cursor or 0, 0)
    finished = [
        (subject.name, span.last, span.number)
        for subject in (caller.backend.subjects() if readmitted else ())
        for span in subject.chart.spans[:-1]
        if span.discharged
    ]
    rows = await caller.read(lambda past: past.discharged(search, finished, skip, limit + 1))
    items = [Discharged(subject=name, last_event=time, stay=stay) for name, time, stay in rows]
    await caller.audit("listed", (each.subject for each in items[:limit]))
    return page(items, limit, lambda _: skip + limit)


@router.get(
    "/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream(request: Request, caller: KnownCaller, unit: Unit = None) -> Response:
    """Server-sent events, until the daemon stops or the token stops working.

    `status` holds a `Status`, and comes every second. `subjects` holds `changed`, a list of
    `Tile`, and `removed`, a list of names. The first one lists every subject.
    """
    events = _events(request.app, caller, unit)
    return EventSourceResponse(events, headers={"X-Accel-Buffering": "no"})


async def _events(app: FastAPI, caller: Session, unit: str | None) -> AsyncIterator[bytes]:
    cache = _cache(app, caller)
    sent: dict[str, CachedTile] | None = None
    making = asyncio.create_task(cache.tiles())
    for step in count():
        if app.state.closing or await caller.has_lapsed():
            return
        if step % _STEPS_FOR_A_STATUS == 0:
            data = (await status(caller)).model_dump_json()
            yield format_sse_event(event="status", data_str=data)
        # The status keeps coming while a very large ward's tiles are made.
        await asyncio.wait([making], timeout=_STEP)
        if sent is None and not caller.whole.is_current():
            await asyncio.sleep(_STEP if making.done() else 0)
        elif making.done():
            tiles = _shown(making.result(), caller, unit)
            await caller.audit("listed", tiles)
            if changes := _changes(sent, tiles):
                yield format_sse_event(event="subjects", data_str=changes)
            sent = tiles
            await asyncio.sleep(_STEP)
            making = asyncio.create_task(cache.tiles(may_lag=True))


def _shown(
    tiles: dict[str, CachedTile], caller: Session, unit: str | None
) -> dict[str, CachedTile]:
    if caller.user.units is None and unit is None:
        return tiles
    units = {
        each
        for each in {tile.unit for tile in tiles.values()}
        if is_among(each, caller.user.units) and (unit is None or is_among(each, [unit]))
    }
    return {name: tile for name, tile in tiles.items() if tile.unit in units}


def _by_urgency(tiles: dict[str, CachedTile]) -> list[str]:
    return sorted(tiles, key=lambda name: (-tiles[name].urgency, name))


def _changes(sent: dict[str, CachedTile] | None, tiles: dict[str, CachedTile]) -> str | None:
    """Nothing if the tiles look the same, as they do after a change that is hidden."""
    if tiles is sent:
        return None
    known = sent or {}
    changed = [tiles[name].json for name in sorted(tiles) if known.get(name) != tiles[name]]
    removed = sorted(known.keys() - tiles.keys())
    if not (changed or removed or sent is None):
        return None
    return f'{{"changed":[{",".join(changed)}],"removed":{json.dumps(removed)}}}'


def _cache(app: FastAPI, caller: Session) -> TileCache:
    caches: dict[tuple[Condition, ...], TileCache] = app.state.tile_caches
    return caches[caller.hidden]
