"""Whose a value is, when its message names a bed. The listener and the file reader share this."""

from collections.abc import Callable, Iterable

from stream_ee.clinical.profile import Profile, blood_tests
from stream_ee.clinical.time import Millis
from stream_ee.events.ids import PatientId, PatientIds
from stream_ee.events.inputs import Reading
from stream_ee.events.observation import ChannelValue
from stream_ee.events.problem import Problem, unplaced
from stream_ee.formats.hl7.movements import Occupancy
from stream_ee.formats.hl7.site import is_same_bed


def occupants(in_bed: Iterable[Occupancy], bed: str, time: Millis) -> set[str]:
    return {o.subject for o in in_bed if o.first <= time < o.end and is_same_bed(o.bed or "", bed)}


def named(ids: PatientIds, id: PatientId, survivor: Callable[[str], str], there: set[str]) -> str:
    """The subject that an id stands for. If it could be of two hospitals, the bed may tell."""
    in_the_bed = there.intersection(map(survivor, ids.candidates(id)))
    return in_the_bed.pop() if len(in_the_bed) == 1 else survivor(ids.subject(id))


def owner(there: set[str], named: str | None) -> str | None:
    """The subject of a bedside reading, if its id and ADT agree. `there` are in the bed."""
    if named:
        return named if named in there or not there else None
    return next(iter(there)) if len(there) == 1 else None


def split_at_bedside(profile: Profile, reading: Reading) -> tuple[Reading | None, Reading | None]:
    """The part that comes from the bedside, and the part that follows its patient to any bed.

    A laboratory's report may name an old bed, and may quote the temperature and the oxygen.
    """
    channels, names = profile.channels, {*reading.values, *reading.withdrawn}
    own = {
        name
        for name in names
        if name in blood_tests() or channels[name].treatment or profile.is_own_test(name)
    }
    if own and not any(channels[name].kind == "vital" for name in names - {"temp"}):
        return None, reading
    return reading.only(names - own), reading.only(own)


def why_held(there: set[str], named: str | None, bed: str) -> str:
    if named:
        return f"its monitor has the id of another patient than the one in the bed {bed}"
    return f"{'two patients were' if there else 'nobody was'} admitted to the bed {bed} at its time"


def held(profile: Profile, reading: Reading, text: str) -> list[Problem]:
    """A problem for each value of a reading that goes to nobody."""
    bounds = reading.bounds or {}
    values = (ChannelValue(n, 1, value, bounds.get(n)) for n, value in reading.values.items())
    return [unplaced(profile, each, "held", text) for each in values]
