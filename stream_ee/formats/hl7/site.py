"""What a site says about its own feed: which units count, and how it names patients and beds."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from stream_ee.clinical.channel import Refusal
from stream_ee.events.ids import Authorities, PatientId
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.events.values import MAX_NAME
from stream_ee.formats.hl7.message import UNREADABLE, Segment, with_encoding_advice

# Social security and driving licence numbers (HL7 table 0203) never name a subject.
_PERSONAL_IDS = {"SS", "DL"}


class PatientLocation(NamedTuple):
    """From PV1-3. Any part may be empty."""

    unit: str = ""
    room: str = ""
    bed: str = ""
    facility: str = ""

    @property
    def key(self) -> str | None:
        """What a monitor's messages and the admissions must agree on. None if it is no bed."""
        parts = self if self.facility else self[:3]
        return "^".join(parts).upper() if self.room or self.bed else None

    @property
    def name(self) -> str:
        """The room and bed as the ward page shows them, such as `4B`."""
        room, bed = self.room, self.bed
        return room + bed if room.isdigit() and bed.isalpha() else f"{room} {bed}".strip()


def without_facility(key: str) -> str:
    return "^".join(key.split("^")[:3])


def facility_of(key: str) -> str:
    return "".join(key.split("^")[3:])


def is_same_bed(one: str, other: str) -> bool:
    """A monitor often leaves out the facility, and its bed may then be any hospital's."""
    return one in (other, without_facility(other)) or other == without_facility(one)


class Site:
    """With no `units`, every unit counts. `beds` maps a monitor's PV1-3 to the admissions'."""

    def __init__(
        self,
        units: Sequence[str] = (),
        id_authority: str | None = None,
        beds: Mapping[str, str] | None = None,
        pseudonyms: Pseudonyms | None = None,
        same_authority: Mapping[str, str] | None = None,
        processing_ids: Sequence[str] = ("P",),
    ) -> None:
        self.authorities, self.pseudonyms = Authorities(same_authority), pseudonyms or Pseudonyms()
        self.units = [self._written(unit.upper()) for unit in units]
        self._authority = id_authority and id_authority.strip().upper()
        self._beds = {self._written(k).key: self._written(v) for k, v in (beds or {}).items()}
        self._processing_ids = {"", *(each.strip().upper() for each in processing_ids)}

    def check_processing_id(self, header: Segment) -> None:
        if (given := header.get(11).upper()) not in self._processing_ids:
            raise Refusal(
                "bad_processing_id",
                f"MSH-11 is {given[:3]!r}, so it is for training or debugging, and about no "
                "patient. To take such messages, add that to hl7_processing_ids",
            )

    def id(self, segment: Segment, field: int) -> PatientId | None:
        """From a list of ids, such as PID-3: the medical record number, or else the first."""
        ids = [
            (number, authority.upper(), kind.upper())
            for number, _, _, authority, kind in segment.repetitions(field, 5, named=3)
            if number
        ]
        if not ids:
            return None
        if self._authority:
            usual = self.authorities.usual
            fitting = [each for each in ids if self._authority in (usual(each[1]), *each[1:])]
        else:
            fitting = [each for each in ids if each[2] not in _PERSONAL_IDS]
        if not fitting:
            wanted = f"id from {self._authority}" if self._authority else "hospital id"
            raise Refusal("no_patient", f"{segment.name}-{field} has no {wanted}")
        number, authority, _ = min(fitting, key=lambda each: each[2] != "MR")
        if UNREADABLE in number:
            text = f"the id in {segment.name}-{field} has the sign {UNREADABLE}"
            raise Refusal("bad_encoding", with_encoding_advice(text))
        return PatientId(self.pseudonyms.subject(number), authority)

    def visit_number(self, segment: Segment, field: int) -> str:
        """As a hash, since it is only compared and would name the patient."""
        number = segment.get(field).lstrip("0").upper()
        return number and self.pseudonyms.subject(sha256(number.encode()).hexdigest()[:16])

    def location(self, pv1: Segment, field: int = 3) -> PatientLocation:
        *place, facility = (part[:MAX_NAME] for part in pv1.repetitions(field, 4, named=3)[0])
        location = PatientLocation._make([*place, self.authorities.usual(facility)])
        if not (self._beds and (key := location.key)):
            return location
        return self._beds.get(key) or self._beds.get(without_facility(key), location)

    def includes(self, location: PatientLocation) -> bool:
        """A unit may be given with its hospital, as `ICU^^^NORTH`."""
        name, facility = location.unit.upper(), location.facility
        return not self.units or any(
            name == each.unit and (not facility or each.facility in ("", facility))
            for each in self.units
        )

    def _written(self, text: str) -> PatientLocation:
        location = PatientLocation(*(p.partition("&")[0].strip() for p in text.split("^")[:4]))
        return location._replace(facility=self.authorities.usual(location.facility))
