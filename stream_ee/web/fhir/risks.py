"""A subject's risks as a RiskAssessment. It says what the subject's tile says, and no more."""

import re
from collections.abc import Collection
from hashlib import sha256

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.time import Millis, iso
from stream_ee.engine.alert import Alert
from stream_ee.engine.subject import Subject
from stream_ee.models.pipeline import Pipeline
from stream_ee.web.backend import Backend
from stream_ee.web.fhir.outcomes import Json
from stream_ee.web.views.assessment import ConditionView, assessment_view, freshness_of

_LIKELIHOODS = {"low": "low", "watch": "moderate", "alert": "high"}
_LIKELIHOOD = "http://terminology.hl7.org/CodeSystem/risk-probability"
_OURS = "urn:stream-ee"
_FHIR_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")


def id_of(subject: str) -> str:
    """A subject's name may hold letters that FHIR does not allow in an id."""
    return sha256(subject.encode()).hexdigest()[:32]


def risk_assessment(backend: Backend, subject: Subject, hidden: Collection[Condition]) -> Json:
    subject = backend.subject(subject.name) or subject  # One from a list may have no assessment.
    pipeline, latest = backend.pipeline, subject.latest
    freshness = freshness_of(backend, subject)
    view = assessment_view(pipeline.profile, latest, hidden, freshness)
    notes = ["For research. Not a medical device."]
    resource: Json = {
        "resourceType": "RiskAssessment",
        "id": id_of(subject.name),
        "status": "final" if latest else "registered",
        "method": {"text": f"stream-ee, model {pipeline.shown_name}"},
        "subject": {"type": "Patient", "identifier": {"value": subject.name}},
        "prediction": [
            _prediction(pipeline, name, view.conditions[name], view.time)
            | _tier(backend.open_alert(subject.name, name), backend.shadow)
            for name in pipeline.profile.labels
            if name not in hidden
        ],
    }
    if _FHIR_ID.fullmatch(subject.name):
        resource["subject"]["reference"] = f"Patient/{subject.name}"
    if latest:
        resource["occurrenceDateTime"] = iso(latest.time)
    if freshness.why_outdated:
        notes.append(f"Out of date: {freshness.why_outdated}.")
    if pipeline.simulated:
        resource["meta"] = {"tag": [{"system": f"{_OURS}:tag", "code": "simulated"}]}
        notes.append("The model was trained on simulated data.")
    return resource | {"note": [{"text": note} for note in notes]}


def _tier(alert: Alert | None, shadow: Collection[Condition]) -> Json:
    """An alert that is kept from everyone is neither a page nor a notice."""
    if alert is None or alert.silenced or alert.condition in shadow:
        return {}
    why = [{"url": f"{_OURS}:why-notice", "valueString": alert.hold.why}] if alert.hold else []
    return {"extension": [{"url": f"{_OURS}:tier", "valueCode": alert.tier}, *why]}


def _prediction(
    pipeline: Pipeline, name: Condition, view: ConditionView, time: Millis | None
) -> Json:
    definition = pipeline.profile.conditions.get(name)
    aliases = definition.aliases if definition else ()  # The first spells out an abbreviation.
    codings = [{"system": f"{_OURS}:level", "code": view.level}]
    if likelihood := _LIKELIHOODS.get(view.level):
        codings.insert(0, {"system": _LIKELIHOOD, "code": likelihood})
    prediction: Json = {
        "outcome": {
            "coding": [{"system": f"{_OURS}:condition", "code": name}],
            "text": aliases[0] if aliases else pipeline.profile.labels[name],
        },
        "qualitativeRisk": {"coding": codings, "text": view.level},
    }
    if view.risk is not None and time is not None:
        prediction["probabilityDecimal"] = round(100 * view.risk, 4)  # R4 makes it a percentage.
        if horizon := pipeline.horizon(name):
            prediction["whenPeriod"] = {"start": iso(time), "end": iso(time + horizon)}
    return prediction | ({"rationale": view.note} if view.note else {})
