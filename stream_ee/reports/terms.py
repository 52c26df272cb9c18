"""The terms that a report defines before it uses them. Each may use only those above it."""

import re

TERMS = {
    "stay": "One spell of one subject in the unit or the experiment.",
    "patient-day": "24 hours for which one subject was monitored.",
    "onset": "The time at which a condition began.",
    "case": "A stay with an onset.",
    "slot": "One of the equal spans of time into which a stay is cut: by default 60 minutes for "
    "people and 20 for swine.",
    "horizon": "How long before the onset a model should see a condition. With 0 it only detects.",
    "positive": "Said of a slot from one horizon before the onset until the onset, or just after. "
    "With a horizon of 0, of every slot from the onset. Earlier slots are negative.",
    "alert threshold": "The risk from which a model alerts. A lower one catches more cases.",
    "page": "An alert that wakes someone.",
    "notice": "An alert that waits on the ward's screen, and wakes nobody.",
    "lead time": "How long before the onset, or another event, the alert came.",
    "AUROC": "The chance that a positive slot has a higher risk than a negative one. "
    "Guessing gives 0.5, and 1 is perfect.",
    "same-hour AUROC": "The same, among slots equally far into their stays.",
    "sensitivity": "The share of positive slots that reach a threshold.",
    "specificity": "The share of negative slots that stay under a threshold.",
    "precision": "The share of the slots that reach a threshold that are positive. "
    "Its average is taken over all thresholds.",
    "calibration": "Whether a risk of 5% comes true one time in 20. Its slope, and observed ÷ "
    "expected positives, are ideally 1.",
    "Brier score": "The mean squared error of the risks. Lower is better.",
    "NEWS2": "The National Early Warning Score. Like qSOFA and SIRS, it is added up at the "
    "bedside, with no model.",
}


def terms_in(text: str) -> dict[str, str]:
    """Those that the text uses, and those that their definitions use.

    >>> list(terms_in("12 slots"))
    ['stay', 'slot']
    """
    used = {}
    for term, meaning in reversed(TERMS.items()):
        if re.search(rf"\b{term}s?\b", text, re.IGNORECASE):
            used[term] = meaning
            text += f" {meaning}"
    return dict(reversed(used.items()))
