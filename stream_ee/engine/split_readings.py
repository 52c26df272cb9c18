"""A reading may come as several messages. The rules wait for all of it, but only briefly."""

from collections.abc import Collection

from stream_ee.clinical.assessment import Reason
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.engine.rule_state import RuleState
from stream_ee.events.inputs import Discharge, Entry, Reading, Void

WAIT = 2 * SECOND
"""How long after one part the next may arrive."""

_SAME_READING = SECOND
"""Parts of one reading may be timed a little apart."""


def completes(state: RuleState, entry: Entry) -> bool:
    """Whether this event shows that an incomplete reading before it has no more parts to come."""
    event, waiting = entry.event, state.incomplete
    if waiting and isinstance(event, Reading):
        return event.time >= waiting.time + _SAME_READING and not event.backfill
    return waiting is not None and isinstance(event, Discharge)


def may_be_a_part(state: RuleState, entry: Entry, newest: Millis | None, corrects: bool) -> bool:
    """`newest` is the time of the newest reading before this event."""
    event = entry.event
    if not isinstance(event, Reading):
        # Rows that are deleted together are voided one by one.
        return isinstance(event, Void) or state.incomplete is not None
    if event.backfill or entry.by is not None:
        return event.backfill
    if event.time == newest and not corrects and entry.arrived - state.arrived <= WAIT:
        state.sends_parts = True
    return state.sends_parts or len(event.values) <= 1


def cannot_wait(
    profile: Profile, state: RuleState, reasons: list[Reason], measured: Collection[str]
) -> bool:
    """Whether the parts so far give news of deterioration, and no other part can take any back.

    `measured` has their channels.
    """
    memory = state.memory.get("deterioration")
    known = {name for name, gone in memory.findings.items() if gone is None} if memory else set()
    final = {each.channel for each in reasons if each.rule and _is_final(profile, each.rule)}
    news = {each.channel for each in reasons if each.finding and each.finding not in known}
    # A rule on a score has no channel, and any part may change it.
    from_the_parts = news & {None, *measured}
    return bool(from_the_parts) and from_the_parts <= final


def _is_final(profile: Profile, name: str) -> bool:
    """Whether a rule that fires on one part will fire on the whole reading.

    Only a test's critical result stands against any rival (clinical/rivals.py). A vital sign may
    give way to a better sensor, to a sign of life or to the other pressures of its line. A rule
    that takes time may be firing only because a second system is failing.
    """
    rule = profile.deterioration[name]
    channel = profile.channels.get(rule.channel)
    return bool(channel and channel.kind == "lab" and rule.is_critical and not rule.minutes)
