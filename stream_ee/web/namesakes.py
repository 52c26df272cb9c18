"""Keeps two people of one name apart. A subject's name is its id, so the second needs another."""

from collections.abc import AsyncIterator

from fastapi import HTTPException

from stream_ee.clinical.time import iso
from stream_ee.engine.chart import Chart
from stream_ee.events.care_units import bed_in_words
from stream_ee.web.access import Session
from stream_ee.web.deeds import detail

_MOST_NAMED = 5
_ANOTHER = "If this is another person, add their record number."


class DischargedNamesakeError(Exception):
    """The id is that of a subject who has left, and may be the one who is being admitted."""


async def check_identity(caller: Session, name: str, returning: bool) -> None:
    """Refuse an admission that would put one person on another's chart."""
    chart, staying = await caller.backend.chart(name), caller.backend.subject(name)
    if chart is None:
        if await caller.whole.chart(name):
            advice = "If it is the same person, ask someone who can see them to admit or move them."
            raise HTTPException(409, f"That id is in use outside your units. {_ANOTHER} {advice}")
        if returning:
            raise HTTPException(409, f"There has been no subject {name}. Check the spelling.")
    elif (staying and staying.view.span) or (chart.spans and not returning):
        others = await caller.read(lambda history: history.lookalikes(name))
        lines = [line async for line in _described(caller, [name, *others])]
        text = "\n".join([*lines, _ANOTHER])
        if staying:
            raise HTTPException(409, text)
        raise DischargedNamesakeError(f"{text} If it is the same person, say so.")


async def _described(caller: Session, names: list[str]) -> AsyncIterator[str]:
    """What a person needs to tell each of these subjects from the one in front of them."""
    await caller.audit("listed", names[:_MOST_NAMED])
    for name in names[:_MOST_NAMED]:
        chart = await caller.chart(name)
        if chart.discharged:
            state = f"was discharged at {iso(chart.last_discharge or 0)}"
        else:
            state = "is already on the ward"
        yield f"The subject {name} {state}{_facts(chart)}."


def _facts(chart: Chart) -> str:
    if not chart.spans:
        return ""
    span = chart.spans[-1]
    age, sex = span.demographics.age, span.demographics.sex
    facts = span.unit, span.bed and bed_in_words(span.bed), age and f"{detail(age)} years", sex
    said = ", ".join(str(each) for each in facts if each)
    return said and f" ({said})"
