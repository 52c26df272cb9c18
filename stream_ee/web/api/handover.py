"""The handover, for the whole ward in one request."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stream_ee.clinical.clock import now
from stream_ee.clinical.condition import TECHNICAL
from stream_ee.clinical.time import HOUR, Millis
from stream_ee.events.care_units import NO_UNIT, is_among
from stream_ee.store.history import History
from stream_ee.web.access import Caller, Session
from stream_ee.web.views.alert import answered_alert
from stream_ee.web.views.handover import Departure, Handover, add_history, subject_shift
from stream_ee.web.work_queues import WorkQueues

router = APIRouter(tags=["ward"])


@router.get("/handover", response_model=Handover)
async def handover(
    request: Request,
    caller: Caller,
    unit: Annotated[str | None, Query(description="This care unit, and those with none.")] = None,
    hours: Annotated[int, Query(ge=1, le=24, description="The shift, which ends now.")] = 12,
    printed: Annotated[bool, Query(description="It is audited as printed too.")] = False,
) -> Response:
    """For each subject, what changed in the shift. Also its alerts, and who answered them."""
    queues: WorkQueues = request.app.state.queues
    key = unit, hours, caller.hidden, caller.user.units
    made = await queues.run("handover", key, lambda: _gather(caller, unit, hours * HOUR))
    names = {each.tile.subject for each in made.subjects} | {e.subject for e in made.discharged}
    await caller.audit("saw on a handover", names)
    if printed:
        await caller.audit("printed on a handover", names)
    return Response(await asyncio.to_thread(made.model_dump_json), media_type="application/json")


async def _gather(caller: Session, unit: str | None, length: Millis) -> Handover:
    backend, end = caller.backend, now()
    start, units = end - length, [unit, NO_UNIT] if unit else None
    subjects = []
    for name in [each.name for each in backend.subjects()]:
        if (subject := backend.subject(name)) and is_among(subject.unit, units):
            subjects.append(subject_shift(caller.whole, subject, caller.hidden, start))
            await asyncio.sleep(0)
    still_open = [alert.id for each in subjects for alert in each.tile.alerts]
    others = [*backend.unmonitored_beds(), *(backend.open_alert(None, c) for c in TECHNICAL)]
    still_open += [alert.id for alert in others if alert and alert.state != "pending"]
    subjects.sort(key=lambda each: (-each.tile.urgency, each.tile.subject))

    def complete(history: History) -> Handover:
        for each in subjects:
            add_history(each, history)
        discharged = [
            Departure(subject=name, time=time)
            for name, its_unit, time in history.discharged_since(start)
            if is_among(its_unit, units)
        ]
        names = {each.tile.subject for each in subjects} | {each.subject for each in discharged}
        alerts = [
            answered_alert(alert, history, backend.shadow)
            for alert in history.alerts_since(start, still_open)
            if (alert.subject in names if alert.subject else is_among(alert.unit, units))
        ]
        return Handover(
            start=start, end=end, subjects=subjects, discharged=discharged, alerts=alerts
        )

    return await caller.read(complete)
