"""When AKI is established: a measured fact that sets `alert`, and the onset that a model predicts.

Scoring, labels, evaluation and reasons all ask here. The numbers are in rules/kdigo.toml, and
docs/clinical-rules.md explains them. `rows` are what `kdigo` fills, one or many.
"""

from functools import reduce
from operator import or_
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical import kdigo
from stream_ee.clinical.condition import Definition
from stream_ee.clinical.kdigo_log import NUMBERS, TABLES

Flags: TypeAlias = NDArray[np.bool_]

_SEVERE, _ON_ADMISSION = TABLES["severe"], TABLES["on_admission"]
_STAGE = TABLES["established"]["stage"]


def criteria(definition: Definition, rows: NDArray[np.float64]) -> dict[str, Flags]:
    """Where each channel establishes AKI. A creatinine that only supports the urine does not."""
    creatinine, urine = rows[..., kdigo.CREATININE_STAGE], rows[..., kdigo.URINE_STAGE]
    dialysis = rows[..., kdigo.ON_DIALYSIS] > 0
    if definition.label_rule != "severe_aki":
        return {"dialysis": dialysis, "creatinine": creatinine >= _STAGE, "urine": urine >= _STAGE}
    # Rounded, since 106 µmol/L is the floor as a laboratory reports it.
    high = rows[..., kdigo.CREATININE].round(2) >= _SEVERE["adult_creatinine"]
    both = (urine >= _SEVERE["both"]["urine"]) & (creatinine >= _SEVERE["both"]["creatinine"])
    return {
        "dialysis": dialysis,
        "creatinine": (creatinine >= _SEVERE["creatinine"])
        & (high | (rows[..., kdigo.ADULT] == 0)),
        "urine": (urine >= _SEVERE["urine"]) | both,
    }


def is_established(definition: Definition, rows: NDArray[np.float64]) -> Flags:
    return np.asarray(reduce(or_, criteria(definition, rows).values()))


def was_as_high_on_admission(row: NDArray[np.float64]) -> bool:
    """Whether the latest creatinine is no news, as when it swings between sessions of dialysis."""
    then = row[kdigo.ADMISSION_CREATININE]
    margin = max(NUMBERS["rise"], _ON_ADMISSION["share"] * then)
    has_recovered = row[kdigo.BASELINE] < _ON_ADMISSION["recovered_below"]
    return bool(round(row[kdigo.CREATININE] - then - margin, 3) < 0 and not has_recovered)


def new_criteria(definition: Definition, row: NDArray[np.float64]) -> dict[str, int]:
    """The measurements that establish AKI and are news, each with its KDIGO stage."""
    # From 0.2 to 0.3 mg/dL is stage 1, and within a laboratory's error.
    is_slight = row[kdigo.CREATININE_STAGE] == 1 and not row[kdigo.RISE] >= NUMBERS["rise"]
    is_normal = row[kdigo.ADULT] and row[kdigo.CREATININE] < _SEVERE["adult_creatinine"]
    if was_as_high_on_admission(row) or (is_slight and is_normal):
        row = row.copy()
        row[kdigo.CREATININE_STAGE] = 0
    met = criteria(definition, row)
    stages = {"creatinine": kdigo.CREATININE_STAGE, "urine": kdigo.URINE_STAGE}
    return {name: int(row[at]) for name, at in stages.items() if met[name]}
