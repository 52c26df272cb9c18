"""Alerts: their history, and what the answers to them said."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from stream_ee.clinical.clock import now
from stream_ee.clinical.condition import Condition
from stream_ee.clinical.paging import Tier
from stream_ee.clinical.time import DAY
from stream_ee.events.inputs import VERDICTS, Verdict
from stream_ee.store.history import AlertFilter, History
from stream_ee.store.verdicts import count_verdicts
from stream_ee.web.access import Caller
from stream_ee.web.row_words import alert_words
from stream_ee.web.views.alert import AlertHistory, alert_history
from stream_ee.web.views.paging import Limit, ListPage, Search, TextCursor, Until, latest_time, page

router = APIRouter(tags=["alerts"])


class VerdictTally(BaseModel):
    condition: Condition
    rule: str | None = Field(description="A deterioration rule. Null for the whole condition.")
    pages: int = Field(description="Those with no acknowledgement between them count as one.")
    verdicts: dict[Verdict, int] = Field(description="The other pages had none.")


@router.get("/alerts")
async def alerts(
    request: Request,
    caller: Caller,
    id: str | None = None,
    subject: str | None = None,
    only_open: Annotated[bool, Query(alias="open")] = False,
    condition: Condition | None = None,
    tier: Tier | None = None,
    search: Search = "",
    until: Until = None,
    cursor: TextCursor = "",
    limit: Limit = 50,
) -> ListPage[AlertHistory]:
    """Alerts with who did what to each, the newest first."""
    shadow = caller.backend.shadow
    wanted = AlertFilter(subject, only_open, condition, search, latest_time(until), tier, id)

    def query(history: History) -> list[AlertHistory]:
        words = partial(alert_words, history, caller.backend.pipeline.profile, shadow)
        found = history.alerts(wanted, cursor, limit + 1, words)
        return [alert_history(alert, history, request.app.state.issued, shadow) for alert in found]

    shown = page(await caller.read(query), limit, lambda alert: alert.id)
    await caller.audit("listed", (alert.subject for alert in shown.items if alert.subject))
    return shown


@router.get("/verdicts")
async def verdicts(
    caller: Caller, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> list[VerdictTally]:
    """What people said of the last `days` days' pages, for each condition and then its rules."""
    since = now() - days * DAY
    return [
        VerdictTally(**each._asdict() | {"verdicts": {v: each.verdicts[v] for v in VERDICTS}})
        for each in await caller.read(lambda past: count_verdicts(past.pages_and_answers(since)))
    ]
