"""One subject's stay: its course, its readings, what people did, and its CSV."""

from collections.abc import Awaitable, Callable, Iterator
from itertools import chain, starmap
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.stay import Demographics, Stay
from stream_ee.clinical.time import iso, to_millis
from stream_ee.engine.chart import Chart
from stream_ee.engine.stays import Span
from stream_ee.events.times import EARLIEST
from stream_ee.models.columns import Columns, column_names, columns_of
from stream_ee.store.history import History
from stream_ee.web.access import Caller, Session
from stream_ee.web.chunks import copy_of
from stream_ee.web.course import gather
from stream_ee.web.issued import IssuedCache
from stream_ee.web.news import version_of
from stream_ee.web.views.assessment import redacted
from stream_ee.web.views.paging import Cursor, Limit, ListPage, Search, Until, latest_time, page
from stream_ee.web.views.readings import ReadingFilter, ReadingView, newest_readings, values_at
from stream_ee.web.views.stay import StayView, stay_view
from stream_ee.web.views.time import Time
from stream_ee.web.views.value import measured
from stream_ee.web.work_queues import WorkQueues

T = TypeVar("T")

router = APIRouter(tags=["stay"])

StayNumber = Annotated[int | None, Query(ge=1, description="By default, the newest.")]
Detail = Annotated[
    AwareDatetime | None, Query(description="From `first` to `last`, series are thinned less.")
]
_PEAKS = "Without hindsight, keep every peak of the risks. The first such request is slower."


class ActionView(BaseModel):
    at: Time
    by: str | None
    event: dict[str, Any]


@router.get("/stay", response_model=StayView)
async def stay(
    request: Request,
    caller: Caller,
    subject: str,
    stay: StayNumber = None,
    first: Detail = None,
    last: Detail = None,
    peaks: Annotated[bool, Query(description=_PEAKS)] = False,
) -> Response:
    """Everything that the subject's page draws. Long series are thinned."""
    detail = to_millis(first) if first else EARLIEST, latest_time(last)
    found = await _peaks(request, caller, subject) if peaks else None

    async def answer() -> str:
        version = await caller.read(lambda history: version_of(history, subject))
        course = await gather(caller.backend, *await _choose(caller, subject, stay), detail)
        pipeline, hidden = caller.backend.pipeline, caller.hidden

        def view(history: History) -> str:
            made = stay_view(pipeline, course, history, found, hidden)
            return made.model_copy(update={"version": version}).model_dump_json()

        return await caller.read(view)

    body = await _in_turn(request, caller, subject, answer)
    await caller.audit("viewed", [subject])
    return Response(body, media_type="application/json")


@router.get(
    "/stay.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
async def stay_csv(
    request: Request, caller: Caller, subject: str, stay: StayNumber = None
) -> Response:
    """The columns of `stream-ee export`, then each measured channel in its default unit."""

    async def copy() -> Stay:
        chart, span = await _choose(caller, subject, stay)
        return span.stay(subject, await copy_of(chart, span.first, span.last), chart.bounds)

    chosen = await _in_turn(request, caller, subject, copy)
    await caller.audit("viewed", [subject])
    await caller.audit("exported", [subject])
    name = quote(f"{subject}-stay-{chosen.number}.csv", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return StreamingResponse(_csv(caller, chosen), headers=headers, media_type="text/csv")


@router.get("/readings")
async def readings(
    request: Request,
    caller: Caller,
    subject: str,
    stay: StayNumber = None,
    channel: Annotated[str | None, Query(description="Only readings that have it.")] = None,
    abnormal: Annotated[bool, Query(description="Only those beyond a threshold.")] = False,
    search: Annotated[Search, Query(description="Channels and values, as `lactate 4.1`.")] = "",
    until: Until = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> ListPage[ReadingView]:
    """The stay's values as they stand after corrections and voids, the newest first."""
    last = latest_time(until) if cursor is None else min(latest_time(until), cursor - 1)

    async def find() -> list[ReadingView]:
        version = await caller.read(lambda history: version_of(history, subject))
        chart, span = await _choose(caller, subject, stay)
        name = None if channel is None else caller.channel(channel)
        wanted = ReadingFilter(span.first, min(last, span.last), name, search, abnormal)
        found = await newest_readings(caller.backend.pipeline.profile, chart, wanted, limit + 1)
        return [each.model_copy(update={"version": version}) for each in found]

    items = await _in_turn(request, caller, subject, find)
    await caller.audit("viewed", [subject])
    return page(items, limit, lambda reading: reading.time)


@router.get("/actions")
async def actions(
    caller: Caller, subject: str, cursor: Cursor = None, limit: Limit = 50
) -> ListPage[ActionView]:
    """The journal's events about a subject that have an author, the newest first."""
    skip = max(cursor or 0, 0)
    items = []
    for at, event, by, _ in await caller.read(lambda past: past.actions(subject, skip, limit + 1)):
        fields = event.model_dump(exclude_none=True)
        times = {name: iso(fields[name]) for name in fields.keys() & {"time", "first", "last"}}
        items.append(ActionView(at=at, by=by, event=fields | times))
    await caller.audit("viewed", [subject] if items else [])
    return page(items, limit, lambda _: skip + limit)


async def _choose(caller: Session, subject: str, stay: int | None) -> tuple[Chart, Span]:
    chart = await caller.chart(subject)
    if stay and stay > len(chart.spans):
        raise HTTPException(404, f"{subject} has no stay {stay}.")
    nothing = Span(0, 0, 0, chart.discharged, Demographics(), None, ())
    return chart, chart.spans[(stay or 0) - 1] if chart.spans else nothing


async def _in_turn(
    request: Request, caller: Session, subject: str, work: Callable[[], Awaitable[T]]
) -> T:
    """Callers share an answer only if they ask the same and may see the same.

    Subjects who have left are loaded from the disk, so those on the ward do not wait behind them.
    """
    queues: WorkQueues = request.app.state.queues
    queue = request.url.path, caller.backend.subject(subject) is not None
    return await queues.run(queue, (request.url.query, caller.hidden, caller.user.units), work)


async def _peaks(request: Request, caller: Session, subject: str) -> NDArray[np.float64] | None:
    issued: IssuedCache = request.app.state.issued
    queues: WorkQueues = request.app.state.queues
    if not await caller.read(lambda history: history.knows(subject)):
        return None

    def find(history: History) -> NDArray[np.float64]:
        return issued.peaks(history, subject, caller.backend.pipeline.profile.rated)

    return await queues.run("peaks", subject, lambda: caller.whole.read(find))


def _headings(channels: list[str], taken: set[str]) -> dict[str, str]:
    """A spreadsheet or a database takes `SOFA` and `sofa` for one name."""
    headings = {}
    used = {name.casefold() for name in (*taken, *channels)}
    for name in channels:
        heading = name
        if name.casefold() in taken:
            while heading.casefold() in used:
                heading += "_charted"
        headings[name] = heading
        used.add(heading.casefold())
    return headings


def _csv(caller: Session, stay: Stay) -> Iterator[bytes]:
    """The table of `score`, with each reading's values."""
    # Only a daemon that is asked for a file pays for loading Polars.
    from stream_ee.store.table import as_csv, table_of

    pipeline, profile = caller.backend.pipeline, caller.backend.pipeline.profile
    taken = {"stay", "model", *column_names(profile.rated)}
    headings = _headings(measured(profile, stay.measurements), taken)
    names, bounded = list(profile.channels), {position for _, position in stay.bounds}

    def block(assessments: list[Assessment]) -> Columns:
        shown = [redacted(profile, each, caller.hidden) for each in assessments]
        values = {each.time: values_at(stay.measurements, each.time, names) for each in shown}
        columns: Columns = {
            "subject": [stay.subject] * len(shown),
            "stay": np.full(len(shown), stay.number),
            **columns_of(shown, profile.rated),
            "model": [pipeline.shown_name] * len(shown),
        }
        for name, heading in headings.items():
            if (position := profile.index[name]) in bounded:
                columns[heading] = [
                    f"{stay.bounds.get((time, position), '')}{own.get(name, '')}"
                    for time, own in values.items()
                ]
            else:
                columns[heading] = np.array([own.get(name) for own in values.values()], float)
        return columns

    assessed = chain([[]], starmap(pipeline.assess, pipeline.track().blocks(stay)))
    yield from as_csv(table_of([block(each)], ["model", *headings.values()]) for each in assessed)
