"""The audit, for the users who may read it."""

from collections.abc import AsyncIterator
from datetime import date, tzinfo
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, BaseModel, Field

from stream_ee.clinical.time import to_millis
from stream_ee.events.times import zone_named
from stream_ee.store.audit import AuditAction, Visit, as_csv
from stream_ee.store.history import LAST, AuditFilter, AuditName
from stream_ee.web.access import Caller, Session
from stream_ee.web.views.paging import Cursor, Limit, ListPage, Search, Until, latest_time, page
from stream_ee.web.views.time import Time

router = APIRouter(tags=["audit"])

_ROWS_AT_ONCE = 5000


class VisitView(BaseModel):
    seq: int
    first: Time
    last: Time
    user: str
    action: AuditAction
    subject: str | None


class AuditPage(ListPage[VisitView]):
    mistaken_names: dict[AuditName, list[str]] = Field(
        description="If no row has the `subject` or `user`, some names that hold its words."
    )


async def _zone(
    timezone: Annotated[str, Query(description="Of the days, and of a CSV file's times.")] = "UTC",
) -> tzinfo:
    return zone_named(timezone)


Zone = Annotated[tzinfo, Depends(_zone)]
Name = Annotated[str | None, Query(description="The whole name.")]


async def _wanted(
    caller: Caller,
    zone: Zone,
    subject: Name = None,
    user: Name = None,
    action: AuditAction | None = None,
    search: Search = "",
    since: Annotated[
        AwareDatetime | None, Query(description="Leave out what ended before.")
    ] = None,
    until: Until = None,
    first_day: Annotated[date | None, Query(alias="from", description="The first day.")] = None,
    last_day: Annotated[date | None, Query(alias="to", description="The last day.")] = None,
) -> AuditFilter:
    if not caller.user.auditor:
        raise HTTPException(403, "Only an auditor may read the audit: see `user add --auditor`.")
    await caller.audit("read the audit", [None])
    first = to_millis(since) if since else 0
    subject, user = subject and subject.strip(), user and user.strip()
    wanted = AuditFilter(subject, user, action, search, first, latest_time(until))
    return wanted.on_days(first_day, last_day, zone)


Wanted = Annotated[AuditFilter, Depends(_wanted)]


@router.get("/audit")
async def audit(
    caller: Caller, wanted: Wanted, cursor: Cursor = None, limit: Limit = 50
) -> AuditPage:
    """Who saw or exported which subject, the newest first."""
    rows = await _visits(caller, wanted, cursor or LAST, limit + 1)
    items = [VisitView(seq=seq, **visit._asdict()) for seq, visit in rows.items()]
    mistaken = {} if items else await caller.read(lambda past: past.mistaken_names(wanted))
    return AuditPage(**dict(page(items, limit, lambda visit: visit.seq)), mistaken_names=mistaken)


@router.get(
    "/audit.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
async def audit_csv(caller: Caller, wanted: Wanted, zone: Zone) -> Response:
    """Every row that matches."""

    async def parts() -> AsyncIterator[str]:
        yield as_csv([])
        before = LAST
        while rows := await _visits(caller, wanted, before, _ROWS_AT_ONCE):
            yield as_csv(rows.values(), header=False, zone=zone)
            before = min(rows)

    headers = {"Content-Disposition": "attachment; filename=audit.csv"}
    return StreamingResponse(parts(), headers=headers, media_type="text/csv")


async def _visits(
    caller: Session, wanted: AuditFilter, before: int, limit: int
) -> dict[int, Visit]:
    return await caller.read(lambda past: past.visits(wanted, before, limit))
