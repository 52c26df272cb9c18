"""Who did what to a subject, in words that can stand in a sentence."""

from typing import get_args

from stream_ee.clinical.condition import in_a_sentence
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import iso
from stream_ee.events.inputs import (
    Admission,
    Detail,
    Discharge,
    Entry,
    Event,
    Marker,
    MarkKnown,
    Reading,
    Void,
)
from stream_ee.events.replayed import marker_in_words


def deed(profile: Profile, entry: Entry) -> str:
    return f"{entry.by or 'a device or feed'} {_did(profile, entry.event)}"


def quantity(profile: Profile, name: str, value: float) -> str:
    channel = profile.channels[name]
    return f"{channel.label} {channel.show(value)} {channel.unit}".strip()


def detail(value: float | str | None) -> str:
    return f"{value:.3g}" if isinstance(value, float) else value or "nothing"


def _did(profile: Profile, event: Event) -> str:
    match event:
        case Reading():
            values = [quantity(profile, *each) for each in event.values.items()]
            values += [f"no {profile.channels[name].label}" for name in event.withdrawn]
            return f"entered {', '.join(values)} for {iso(event.time)}"
        case Void(first=first, last=last):
            what = profile.channels[event.channel].label if event.channel else "every value"
            when = f"of {iso(first)}" if first == last else f"from {iso(first)} to {iso(last)}"
            return f"voided {what} {when} ({event.reason})"
        case Admission(cancelled=True) | Discharge(cancelled=True):
            return f"cancelled the {event.type} of {iso(event.time)}"
        case Admission():
            return _admitted(profile, event)
        case Discharge():
            return f"discharged {event.subject} at {iso(event.time)}"
        case Marker():
            verb = "removed" if event.removed else "added"
            return f"{verb} the marker “{marker_in_words(event.label)}” of {iso(event.time)}"
        case MarkKnown():
            name = _condition(profile, event.condition)
            did = f"marked {name} as known" if event.known else f"chose “Page again” for {name}"
            return f"{did} ({event.reason})"
    return "changed the chart"


def _admitted(profile: Profile, event: Admission) -> str:
    changes = [
        f"{field.removesuffix('_kg').replace('_', ' ')} to {detail(getattr(event, field))}"
        for field in get_args(Detail)
        if getattr(event, field) is not None or field in event.cleared
    ]
    changes += [f"{_condition(profile, each)} to known" for each in event.known]
    parts = [] if event.update else [f"admitted {event.subject} at {iso(event.time)}"]
    return " and ".join(parts + [f"set {', '.join(changes)}"] * bool(changes)) or "sent an update"


def _condition(profile: Profile, condition: str) -> str:
    return in_a_sentence(profile.labels.get(condition, condition))
