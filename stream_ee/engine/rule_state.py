"""What the alert rules remember about a subject.

A chart is rebuilt from the journal, but this is stored as it stands. So a new model or release
cannot change an alert that was already sent.
"""

from dataclasses import dataclass, field

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.time import MINUTE, Millis
from stream_ee.engine.alert import Evidence, Silence
from stream_ee.engine.episode import Episode
from stream_ee.engine.staleness import Staleness


@dataclass(slots=True)
class Known:
    """Why a condition must not page in this stay, and who said so."""

    reason: str
    by: str | None
    time: Millis
    """A time within the stay that it applies to."""
    at: Millis | None = None
    """When it was marked. Older releases did not keep this."""
    findings: list[str] = field(default_factory=list)
    """For deterioration, what had failed by then. If there are any, it covers no others."""


@dataclass(slots=True)
class AlertMemory:
    """What it takes to decide when an open alert pages again, and when it resolves."""

    episode: Episode = field(default_factory=Episode)
    causes: list[str] = field(default_factory=list)
    """The channels that the alert rests on."""
    measured: list[str] = field(default_factory=list)
    """Those of them that have been measured since the level fell to `low`."""
    risk: float = 0
    """The risk that was last paged, or that a notice had when it was ready."""
    findings: dict[str, Millis | None] = field(default_factory=dict)
    """The findings that were paged, each with the time since when it has been absent, if it is."""
    revised: Evidence | None = None
    """What the alert rests on now, if the readings up to its onset have changed."""
    high_since: Millis | None = None
    """Since when the level has been `alert` without a break, if it is."""
    ready_at: Millis | None = None
    """When it had lasted and had a finding, and so could page if it was news."""
    paged_at: Millis | None = None
    """The time of the reading that last paged."""


@dataclass(slots=True)
class Ended:
    """An alert that paged and has resolved, with what its pages said."""

    time: Millis
    risk: float
    findings: list[str]
    in_shadow: bool


@dataclass(slots=True)
class Incomplete:
    """The newest reading may have more parts to come, so the rules have not run on it yet."""

    until: Millis
    """On the daemon's uptime clock."""
    time: Millis
    measured: list[str]
    has_paged: bool = False
    """One part has paged already. Any news in the rest waits, so that it shares one more page."""


@dataclass(slots=True)
class RuleState:
    staleness: Staleness | None = None
    """None unless readings are expected."""
    memory: dict[Condition, AlertMemory] = field(default_factory=dict)
    known: dict[Condition, Known] = field(default_factory=dict)
    ended: dict[Condition, Ended] = field(default_factory=dict)
    comfort_care: bool = False
    raised: dict[str, int] = field(default_factory=dict)
    """How many alerts each condition has had."""
    incomplete: Incomplete | None = None
    arrived: Millis = 0
    """When the newest reading arrived."""
    round_at: Millis = 0
    round_gap: Millis = 0
    """When the newest round of vital signs began, and how long after the one before."""
    sends_parts: bool = False
    """Whether its device has sent one reading as several messages."""
    replay_shift: Millis = 0
    """In a replay, how long after its own time the newest reading arrived."""

    def note_round(self, time: Millis) -> None:
        """A vital sign was measured. Those within a minute are one round."""
        if (gap := time - self.round_at) >= MINUTE:
            self.round_at, self.round_gap = time, gap if self.round_at else 0

    def silence(self, condition: Condition) -> Silence | None:
        """Why the subject's alerts for this condition must not page, if they must not."""
        if self.comfort_care:
            return "comfort_care"
        return "known" if condition in self.known else None
