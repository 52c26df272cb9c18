"""From rows of features to one condition's risk and level, or to a note on why there is none."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.aki import is_established
from stream_ee.clinical.assessment import Level, joined_notes
from stream_ee.clinical.condition import Condition, in_a_sentence
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.kdigo import SCANT_URINE, URINE_NOTES
from stream_ee.clinical.kdigo_log import ADULT_AGE, NUMBERS
from stream_ee.clinical.profile import Profile
from stream_ee.features.columns import KDIGO
from stream_ee.features.layout import RELATIVE, Layout
from stream_ee.models.grounds import Grounds
from stream_ee.models.model import Model, Need
from stream_ee.models.usual import Unusual

KIDNEY_CHANNELS = ("urine", "creatinine")

LEVELS = np.array(["unknown", "low", "watch", "alert"], object)
_WATCH, _ALERT = 2, 3
_KNOWN, _TOO_LITTLE, _NO_BASELINE, _TOO_YOUNG, _NO_MODEL = range(5)
_NO_EGFR = "KDIGO's eGFR criterion for children is not applied"


class Verdicts(NamedTuple):
    """One entry for each row of features."""

    risks: NDArray[np.float64]
    """NaN where the model gives none."""
    levels: list[Level]
    notes: list[str]


class Scorer:
    """Applies one condition's model. For AKI, what the kidneys show can raise the model's level."""

    def __init__(self, layout: Layout, condition: Condition, model: Model | None) -> None:
        self.definition = definition = layout.profile.conditions[condition]
        self.layout, self.is_staged, self.model = layout, definition.is_staged, model
        names, needs = (model.spec.features, model.spec.needs) if model else ((), ())
        usual = model.spec.usual if model else ()
        for name in (*names, *(each.feature for each in usual)):
            if name not in layout.index:
                raise InputError(f"it needs the feature {name}, which this profile does not give")
        self.columns = np.array([layout.index[name] for name in names], np.intp)
        self.sources = [layout.source(name) for name in names]
        """What each of the model's features rests on, such as a channel."""
        if self.is_staged:
            needs = kidney_needs(layout.profile, needs)
        # To a model of change from the baseline, a value that has no baseline is no evidence.
        parts = (name.partition(".") for name in names)
        relative = any(of in layout.profile.channels and what in RELATIVE for of, _, what in parts)
        self.gate = Gate(layout, needs, relative)
        self._unusual = Unusual(usual, layout.index, layout.profile.channels) if usual else None
        for_low = _of_the_kidneys(layout.profile, needs) if self.is_staged else needs
        self.grounds = Grounds(layout, self.sources, for_low)
        wanted = ", or ".join(self._in_words(need) for need in needs)
        causes = (
            "",
            f"too little recent data{' with a baseline' * relative}: the model needs {wanted}",
            "the baseline is not complete",
            f"the model is not for subjects under {layout.profile.min_age or 0:g}",
            f"there is no model for {in_a_sentence(definition.label)}",
        )
        self._notes = np.array(
            [
                [
                    [joined_notes(cause, urine, child) for child in ("", _NO_EGFR)]
                    for urine in URINE_NOTES
                ]
                for cause in causes
            ],
            object,
        )

    def verdicts(self, features: NDArray[np.float64]) -> Verdicts:
        doubts = None
        if self.model:
            spec, causes = self.model.spec, self.gate.causes(features)
            known = causes == _KNOWN
            risks = np.where(known, self.model.risks(features.take(self.columns, 1)), np.nan)
            if self._unusual and (found := self._unusual.check(features, risks >= spec.watch)):
                doubts = np.where(known, found[1], "")
                known &= ~found[0]
                risks[~known] = np.nan
            levels = np.array((0, spec.watch, spec.alert)).searchsorted(risks, "right") * known
        else:
            risks, causes = np.full(len(features), np.nan), np.full(len(features), _NO_MODEL)
            levels = np.zeros(len(features), np.intp)
        if not self.is_staged:
            notes = _after(doubts, self._notes[causes, 0, 0])
            return Verdicts(risks, LEVELS[levels].tolist(), notes)

        index = self.layout.index
        stage = features[:, index["kdigo.stage"]]
        urine_note = features[:, index["kdigo.urine_note"]].astype(np.intp)
        doubtful = (stage > 0) | (urine_note == SCANT_URINE) | self.high_creatinine(features)
        if np.count_nonzero(doubtful):  # What is established has a stage.
            levels[doubtful & (levels < _WATCH)] = _WATCH
            established = is_established(self.definition, features[:, KDIGO])
            risks[established], levels[established], causes[established] = 1, _ALERT, _KNOWN
            if doubts is not None:
                doubts[established] = ""
        human = self.layout.profile.species == "human"
        child = human & (features[:, index["subject.age"]] < ADULT_AGE)
        notes = _after(doubts, self._notes[causes, urine_note, child.astype(np.intp)])
        return Verdicts(risks, LEVELS[levels].tolist(), notes)

    def gives_a_risk(self, row: NDArray[np.float64]) -> bool:
        """An ordinary row needs no prediction to tell."""
        if self._unusual and self._unusual.check(row[None], np.array([False])):
            return bool(np.isfinite(self.verdicts(row[None]).risks[0]))
        return bool(self.gate.admits(row[None])[0])

    def high_creatinine(self, features: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Where creatinine is too high for AKI to be `low`, whether or not it has a stage."""
        index = self.layout.index
        creatinine = features[:, index["creatinine.last"]]
        normal = self.layout.profile.channels["creatinine"].high or 0
        unexplained = creatinine >= max(NUMBERS["unexplained_creatinine"], normal)
        unexplained &= np.isnan(features[:, index["kdigo.creatinine_stage"]])
        return np.asarray(unexplained | (creatinine >= NUMBERS["high_creatinine"]))

    def _in_words(self, need: Need) -> str:
        channels = self.layout.profile.channels
        labels = ["a urine rate" if n == "urine" else channels[n].label for n in need.channels]
        if need.at_least == 1:
            return " or ".join(labels)
        return f"{need.at_least} of {', '.join(labels)}"


def _after(doubts: NDArray[np.object_] | None, notes: NDArray[np.object_]) -> list[str]:
    return notes.tolist() if doubts is None else list(map(joined_notes, doubts, notes))


def kidney_needs(profile: Profile, needs: tuple[Need, ...]) -> tuple[Need, ...]:
    """An AKI model that knows urine or creatinine may not score on vital signs alone."""
    if not any(name in KIDNEY_CHANNELS for need in needs for name in need.channels):
        return needs
    kept = (
        (tuple(name for name in names if profile.channels[name].kind != "vital"), at_least)
        for names, at_least in needs
    )
    return tuple(Need(names, min(at_least, len(names))) for names, at_least in kept if names)


def _of_the_kidneys(profile: Profile, needs: tuple[Need, ...]) -> tuple[Need, ...]:
    """Platelets may raise the risk of AKI, but only a test of the kidneys shows that it is low.

    A test that the profile adds is taken for one.
    """
    kept = (
        (tuple(n for n in names if n in KIDNEY_CHANNELS or profile.is_own_test(n)), at_least)
        for names, at_least in needs
    )
    return tuple(Need(names, at_least) for names, at_least in kept if names) or needs


class Gate:
    """Decides which rows have enough data for a model to give a risk."""

    def __init__(self, layout: Layout, needs: tuple[Need, ...], relative: bool = False) -> None:
        self._layout = layout

        def evidence(name: str) -> int:
            # A volume says nothing without a weight and the time over which it was passed.
            if name == "urine":
                return layout.index["urine.rate_1h"]
            shifts = relative and layout.profile.channels[name].kind != "amount"
            return layout.index[f"{name}.shift" if shifts else f"{name}.last"]

        self._needs = [(np.array([*map(evidence, names)]), least) for names, least in needs]

    def admits(self, features: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.equal(self.causes(features), _KNOWN)

    def causes(self, features: NDArray[np.float64]) -> NDArray[np.intp]:
        profile, index = self._layout.profile, self._layout.index
        causes = np.full(len(features), _TOO_LITTLE if self._needs else _KNOWN)
        for columns, at_least in self._needs:
            causes[np.isfinite(features.take(columns, 1)).sum(1) >= at_least] = _KNOWN
        if profile.baseline is not None:
            causes[features[:, index["baseline.complete"]] == 0] = _NO_BASELINE
        if profile.min_age is not None:
            causes[features[:, index["subject.age"]] < profile.min_age] = _TOO_YOUNG
        return causes
