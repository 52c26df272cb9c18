"""Keeps apart the patients to whom two hospitals have given the same number.

>>> ids = PatientIds()
>>> [ids.claim(PatientId("77", authority)) for authority in ("NORTH", "SOUTH", "north")]
['77', '77@SOUTH', '77']
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from stream_ee.clinical.channel import Refusal
from stream_ee.events.values import check_subject


class PatientId(NamedTuple):
    name: str
    """The number, or its pseudonym."""
    authority: str = ""
    """Who assigned it, if the sender says."""


class Authorities:
    """A site's other names for one hospital or assigning authority."""

    def __init__(self, same: Mapping[str, str] | None = None) -> None:
        self._same = {key.strip().upper(): to.strip().upper() for key, to in (same or {}).items()}

    def usual(self, name: str) -> str:
        name = name.strip().upper()[:100]
        return self._same.get(name, name)


class PatientIds:
    """A number names the subject of the first authority to use it. Another's is `number@OTHER`.

    `stored` gives the subjects that already have a number, each with its authority.
    """

    def __init__(
        self,
        authorities: Authorities | None = None,
        stored: Callable[[str], Mapping[str, str]] = lambda _: {},
    ) -> None:
        self.usual, self._stored = (authorities or Authorities()).usual, stored
        self._known: dict[str, dict[str, str]] = {}
        self.new: dict[str, str] = {}
        """The authority of each subject that has been claimed here."""
        self.claimed: dict[PatientId, str] = {}

    def candidates(self, id: PatientId) -> list[str]:
        """The subjects that an id may mean. There are several only if it names no authority."""
        known, authority = self._of(id.name), self.usual(id.authority)
        if not authority:
            return list(known) or [id.name]
        own = [subject for subject, its in known.items() if self.usual(its) == authority]
        return own[:1] or [f"{id.name}@{authority}" if id.name in known else id.name]

    def subject(self, id: PatientId) -> str:
        subject, *others = self.candidates(id)
        if others:
            text = "patients of several hospitals have this id, and it does not say whose it is"
            raise Refusal("no_patient", text)
        check_subject(subject)
        return subject

    def claim(self, id: PatientId) -> str:
        """The id's subject, which no other authority's patient can be from now on."""
        if id.authority and id in self.claimed:
            return self.claimed[id]
        subject = self.claimed[id] = self.subject(id)
        if id.authority and subject not in self._of(id.name):
            self._of(id.name)[subject] = self.new[subject] = self.usual(id.authority)
        return subject

    @property
    def kept_apart(self) -> set[str]:
        """The claimed subjects whose number is another's name."""
        return {subject for id, subject in self.claimed.items() if subject != id.name}

    def agrees_with(self, other: "PatientIds") -> bool:
        """Claims all that the other has, and says whether the same subjects come of it."""
        try:
            return all(self.claim(id) == subject for id, subject in other.claimed.items())
        except Refusal:
            return False

    def _of(self, name: str) -> dict[str, str]:
        if name not in self._known:
            self._known[name] = dict(self._stored(name))
        return self._known[name]


def kept_apart(subject: str) -> str:
    """What to say when a second authority has used a number."""
    return (
        f"another authority's patient has the same number, so this one is {subject}. If the two "
        "authorities are one, say so in same_authority"
    )
