"""Fits a model folder to a site: from the site's stays to a new folder, with before and after."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from stream_ee.clinical.condition import AboutCondition, Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.simulated import is_simulated
from stream_ee.clinical.stay import Stay
from stream_ee.cohorts.flow import ConditionFlow, Flow
from stream_ee.cohorts.folds import cases_and_controls
from stream_ee.cohorts.labels import LabelledStay, Target, label
from stream_ee.cohorts.progress import Progress, quietly
from stream_ee.cohorts.spool import Lazy
from stream_ee.cohorts.stays import CohortStay
from stream_ee.cohorts.words import count
from stream_ee.evaluation import provenance
from stream_ee.evaluation.judged import add_judged, add_unscored, labelled_flow, narrow
from stream_ee.evaluation.metrics import Metrics, evaluate
from stream_ee.evaluation.predictions import Thresholds
from stream_ee.evaluation.recorded import targets_of
from stream_ee.models.folder import CHECKSUMS, MANIFEST, check_writable
from stream_ee.models.model import Model
from stream_ee.models.pipeline import Pipeline, load_pipeline, profile_of
from stream_ee.models.reference import FILE as REFERENCE
from stream_ee.training.improvement import Gain, Method, site_of
from stream_ee.training.recalibration import FEWEST_TO_FIT, usable_patients

REPORT = "adaptation"
"""The name, without a suffix, of the report in an adapted folder."""


class AdaptedCondition(AboutCondition):
    """With a cause in `not_tried`, the model is unchanged and there are no figures."""

    chosen: Method = "kept"
    not_tried: str = ""
    cases: int = 0
    controls: int = 0
    """Both count patients."""
    tried: list[Gain] = Field(default_factory=list)
    before: Metrics | None = None
    after: Metrics | None = None
    """On held-out patients. None if the model was kept."""


class Adaptation(BaseModel):
    """What `adaptation.json` holds."""

    format: Literal[1] = 1
    flow: Flow = Field(default_factory=Flow)
    model: str
    started_from: str
    simulated: bool
    warnings: list[str]
    conditions: list[AdaptedCondition]


class _NewModel(NamedTuple):
    model: Model
    method: Method
    fitted_to: Sequence[Stay]


def check_out(out: Path, start: Pipeline) -> None:
    """Only an earlier adaptation may be replaced, since other reports would outlive their model."""
    check_writable(out)
    if start.folder and out.resolve() == start.folder.resolve():
        raise InputError(f"{out} is the model to start from. Give the new one another folder.")
    if any(out.glob("[!.]*")) and not (out / f"{REPORT}.json").exists():
        raise InputError(f"{out} holds another model. Give the new one a folder of its own.")


def adapt_pipeline(
    start: Pipeline,
    stays: Sequence[CohortStay],
    out: Path,
    progress: Progress = quietly,
    retrain: bool = True,
) -> Adaptation:
    """Write the model folder `out`. Raises `InputError` if no condition has enough cases.

    Without `retrain`, a model is only kept or recalibrated. `stays` may be `spooled`.
    """
    # The model must not depend on the order in which the files were given.
    order = sorted(
        (each.stay.subject, each.admitted, position)
        for position, each in enumerate(stays)
        if len(each.stay.measurements.times) and not each.outcome.excluded
    )
    stays = Lazy(stays.__getitem__, [position for *_, position in order])
    no_model = "The starting model has none for it. `stream-ee train` makes one."
    findings = {
        name: AdaptedCondition(condition=name, label=each.label, not_tried=no_model)
        for name, each in start.profile.conditions.items()
    }
    warnings: list[str] = []
    flows: list[ConditionFlow] = []
    changed: dict[Condition, _NewModel] = {}
    for target in targets_of(start):
        findings[target.condition], new = _adapt(
            start, target, stays, retrain, progress, warnings, flows
        )
        if new:
            changed[target.condition] = new
    if all(finding.not_tried for finding in findings.values()):
        causes = " ".join(f"{each.label}: {each.not_tried}" for each in findings.values())
        raise InputError(f"Nothing can be adapted. {causes}")
    pipeline = _save(start, changed, out) if changed else _copy(start, out)
    return Adaptation(
        flow=Flow(conditions=flows),
        model=pipeline.name,
        started_from=start.name,
        simulated=pipeline.simulated,
        warnings=warnings,
        conditions=list(findings.values()),
    )


def _adapt(
    start: Pipeline,
    target: Target,
    everyone: Sequence[CohortStay],
    retrain: bool,
    progress: Progress,
    warnings: list[str],
    flows: list[ConditionFlow],
) -> tuple[AdaptedCondition, _NewModel | None]:
    condition, name = target.condition, target.definition.label
    pairs = [
        (position, own)
        for position, each in enumerate(
            progress(everyone, f"{condition}: labelling", len(everyone))
        )
        if (own := label(start.profile, target, each)).source
    ]
    patients = [each.patient for each in everyone]
    flows.append(
        flow := labelled_flow(start.profile, condition, patients, [own for _, own in pairs])
    )
    if not pairs:
        by_kdigo = target.definition.is_staged and start.profile.species == "human"
        lacking = f"an outcome for it{', or urine entries to label it by' * by_kdigo}"
        cause = f"No stay has {lacking}. Give --outcomes FILE."
        return AdaptedCondition(condition=condition, label=name, not_tried=cause), None
    stays, labelled, seen = _without_seen(start, condition, everyone, pairs, warnings)
    narrow(flow, "Patient already learned from", labelled)
    cases, controls = map(len, cases_and_controls(labelled))
    finding = AdaptedCondition(condition=condition, label=name, cases=cases, controls=controls)
    if min(cases, controls) < FEWEST_TO_FIT:
        add_unscored(flow, labelled)
        finding.not_tried = (
            f"Too few cases or controls: {count(cases, 'case')} and {count(controls, 'control')}, "
            f"and it takes {FEWEST_TO_FIT} of each. Both count patients: those with an onset "
            "during a recording, and those with none."
        )
        return finding, None
    site = site_of(start, stays, labelled, progress)
    add_judged(flow, start.profile, site.before)
    if min(usable := usable_patients(site.before)) < FEWEST_TO_FIT:
        finding.not_tried = (
            f"The model gives a risk for only {usable[0]} of the {cases} cases around their onset, "
            f"and {usable[1]} of the {controls} controls. It takes {FEWEST_TO_FIT} of each. The "
            f"{condition}_note column of `stream-ee score` says what is missing."
        )
        return finding, None

    finding.chosen, model, held_out, finding.tried = site.improve(retrain, seen)
    finding.before = evaluate(site.before, site.before[0].thresholds)
    if finding.chosen != "kept":
        finding.after = evaluate(held_out, Thresholds(model.spec.watch, model.spec.alert))
    if ((finding.after or finding.before).same_hour_auroc.low or 1) <= 0.5:
        warnings.append(f"{name}: on these stays the model is not clearly better than chance.")
    return finding, _NewModel(model, finding.chosen, stays) if finding.after else None


def _without_seen(
    start: Pipeline,
    condition: Condition,
    everyone: Sequence[CohortStay],
    pairs: Sequence[tuple[int, LabelledStay]],
    warnings: list[str],
) -> tuple[Sequence[Stay], list[LabelledStay], bool]:
    """Leave out the patients that the starting model learned from, if the others are enough.

    `pairs` has each labelled stay's position. The last value says whether any such patient remains.
    """
    marks = [
        (own.patient, provenance.fingerprint(start.profile, everyone[at].stay)) for at, own in pairs
    ]
    trained_on = provenance.fingerprints(start.folder, condition) or set()
    seen = provenance.seen_patients(trained_on, marks)
    unseen = [(at, own) for at, own in pairs if own.patient not in seen]
    if seen and min(map(len, cases_and_controls([own for _, own in unseen]))) >= FEWEST_TO_FIT:
        pairs = unseen
        warnings.append(
            f"{start.profile.labels[condition]}: left out, as the starting model has already "
            f"learned from them: {count(len(seen), 'patient')}."
        )
    else:
        warnings += provenance.overlap(start, condition, marks)
    stays = Lazy(lambda at: everyone[at].stay, [at for at, _ in pairs])
    return stays, [own for _, own in pairs], len(pairs) > len(unseen)


def _copy(start: Pipeline, out: Path) -> Pipeline:
    """Byte for byte, so that a model which is kept also keeps its name. Its reports stay behind."""
    assert start.folder is not None
    out.mkdir(parents=True, exist_ok=True)
    predictors = (f"{condition}.*" for condition in profile_of(start.folder).conditions)
    for pattern in MANIFEST, CHECKSUMS, REFERENCE, "trained-on-*", *predictors:
        for path in start.folder.glob(pattern):
            shutil.copyfile(path, out / path.name)
    return load_pipeline(start.profile, out)


def _save(start: Pipeline, changed: Mapping[Condition, _NewModel], out: Path) -> Pipeline:
    afresh = {name for name, new in changed.items() if new.method == "trained afresh"}
    simulated = (start.simulated and afresh != set(start.models)) or any(
        is_simulated(stay) for new in changed.values() for stay in new.fitted_to
    )
    title = start.title if simulated else start.title.replace("-simulated", "")
    if not title.endswith("-adapted"):
        title += "-adapted"
    models = start.models | {name: new.model for name, new in changed.items()}
    Pipeline(start.profile, models, title, simulated, start.layout.profile).save(out)
    pipeline = load_pipeline(start.profile, out)
    for condition in models:
        marks = None if condition in afresh else provenance.fingerprints(start.folder, condition)
        if new := changed.get(condition):
            own = {provenance.fingerprint(start.profile, stay) for stay in new.fitted_to}
            marks = (marks or set()) | own
        if marks is not None:
            provenance.save_fingerprints(out, condition, marks)
    # From now on, drift is a change from this site's own stays.
    most = max((new.fitted_to for new in changed.values()), key=len)
    provenance.reference_of(pipeline, [most]).save(out)
    return pipeline
