"""Answering an alert."""

from fastapi import APIRouter, HTTPException

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import MINUTE
from stream_ee.engine.alert import OVERTAKEN
from stream_ee.events.inputs import Acknowledge
from stream_ee.web import news, questions
from stream_ee.web.access import Responder, Session
from stream_ee.web.views.forms import AcknowledgementForm

router = APIRouter(tags=["alerts"])

_ATTEMPTS = 3


@router.post("/alerts/{id}/acknowledge", status_code=204)
async def acknowledge(caller: Responder, id: str, form: AcknowledgementForm | None = None) -> None:
    """Acknowledge an open alert, or snooze it. `id` is also the `data.id` of its webhooks."""
    # No lock keeps a reading from making the alert page, so the engine refuses an answer that
    # was checked against an earlier version. It is then checked again.
    for _ in range(_ATTEMPTS):
        try:
            return await caller.submit(await _checked(caller, id, form or AcknowledgementForm()))
        except InputError as error:
            if str(error) != OVERTAKEN:
                raise
    raise HTTPException(409, OVERTAKEN)


async def _checked(caller: Session, id: str, form: AcknowledgementForm) -> Acknowledge:
    alert = caller.backend.find_open_alert(id)
    if alert is None or alert.condition in caller.hidden:
        raise HTTPException(404, "That alert is not open. It may have just resolved.")
    answer = Acknowledge(
        subject=alert.subject,
        alert=id,
        note=form.note,
        snooze=round(form.snooze_minutes * MINUTE) if form.snooze_minutes else None,
        verdict=form.verdict if alert.is_clinical else None,
    )
    if form.seen is None or not (changes := await caller.read(lambda past: past.changes(alert))):
        return answer
    await caller.audit("listed", filter(None, [alert.subject]))
    last = changes[-1]
    if last.alert.silenced and last.by:
        raise InputError(f"Meanwhile, {last.by} stopped its pages ({last.note}).")
    own = [each.alert.version for each in changes if form.acted and each.by == caller.user.name]
    questions.ask(form, news.about_alert(changes, max([form.seen, *own]), answer))
    return answer.model_copy(update={"version": last.alert.version})
