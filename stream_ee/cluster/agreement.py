"""What a cluster's workers must agree on, and what they only should."""

from collections.abc import Iterable, Mapping
from hashlib import sha256

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.roster import WorkerStatus
from stream_ee.daemon.settings import Settings
from stream_ee.models.pipeline import Pipeline


def scoring_of(settings: Settings, pipeline: Pipeline) -> dict[str, str]:
    """What decides whose a reading is, and whether it pages."""
    return {
        "profile": _digest(pipeline.profile.model_dump_json()),
        "model": pipeline.name,  # The name changes with the thresholds too.
        "shadow mode": ", ".join(sorted(settings.shadow)) or "off",
        "pseudonym key": settings.pseudonyms.fingerprint or "none",
    }


def digest_of(settings: Settings) -> str:
    """Of what may be changed one worker at a time: who is paged and when, and the shards."""
    routes = [
        (each.name, each.conditions, each.units, each.only_escalated)
        for each in settings.destinations
    ]
    return _digest(
        repr((settings.timing, settings.retention, sorted(routes), *sorted(settings.shards)))
    )


def check_alike(scoring: Mapping[str, str], running: Iterable[WorkerStatus]) -> None:
    for other in running:
        if difference := _difference(scoring, other):
            raise InputError(
                f"This worker cannot join, since {difference}. Give it the same settings. "
                "To change them, stop every worker first."
            )


def disagreement(own: WorkerStatus, running: Iterable[WorkerStatus]) -> str | None:
    """Two that started at once, or across a split, were not checked. The first one is followed."""
    first = min(running, key=lambda each: (each.joined, each.name), default=own)
    return _difference(own.scoring, first)


def _difference(scoring: Mapping[str, str], other: WorkerStatus) -> str | None:
    for what, own in scoring.items():
        if (theirs := other.scoring.get(what, "that of another release")) != own:
            return f"its {what} is {own}, and that of the worker {other.name} is {theirs}"
    return None


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]
