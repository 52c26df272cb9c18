"""Tells an oximeter's saturation from a blood gas's. Monitors and databases call both SaO₂."""

import numpy as np

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import MINUTE, in_words
from stream_ee.formats.encoded import Encoded, groups
from stream_ee.formats.long_table import Part
from stream_ee.formats.origins import names_a_specimen
from stream_ee.formats.validate import Validated

_SLOWEST = 10 * MINUTE
_FEWEST = 3
_VITAL_SIGNS = "hr", "resp", "sbp", "map", "dbp"
_GASES = "ph", "pao2", "paco2"


def with_oximeters(validated: Validated, parts: list[Part], profile: Profile) -> Validated:
    """In a part with no SpO₂, an SaO₂ of no stated specimen that mostly comes every few minutes,
    with vital signs and without the rest of a blood gas, becomes SpO₂.
    """
    (rows, cells), index = validated, profile.index
    unsure = [
        c.role == "measured"
        and c.channel == index["sao2"]
        and not any(names_a_specimen(text, profile) for text in c.origin)
        for c in cells.distinct
    ]
    if not any(unsure) or all(part.published for part in parts):
        return validated
    channel, is_unsure, codes = (
        validated.channels(),
        np.array(unsure)[cells.codes],
        cells.codes.copy(),
    )
    moment = rows.subject.codes.astype(np.int64) << 44 | rows.time - rows.time.min()

    for own in groups(rows.part):
        part, found = parts[rows.part[own[0]]], own[is_unsure[own]]
        if part.published or len(found) < _FEWEST or index["spo2"] in channel[own]:
            continue
        moments = np.unique(moment[found])
        gaps = np.diff(moments)[np.diff(moments >> 44) == 0]
        vital_signs, gases = (
            np.isin(moments, moment[own[np.isin(channel[own], [index[n] for n in names])]]).mean()
            for names in (_VITAL_SIGNS, _GASES)
        )
        if len(gaps) >= _FEWEST - 1 and np.median(gaps) <= _SLOWEST and vital_signs > 0.5 > gases:
            codes[found] += len(cells.distinct)
            text = (
                f"sao2 comes with vital signs every {in_words(int(np.median(gaps)))}, so it is "
                "read as an oximeter's spo2. If it is from blood gases, call it `SaO2 (arterial)`"
            )
            part.report("sao2 from an oximeter", None, text)
    if (codes == cells.codes).all():
        return validated
    as_spo2 = [cell._replace(channel=index["spo2"]) for cell in cells.distinct]
    return Validated(rows, Encoded(cells.distinct + as_spo2, codes))
