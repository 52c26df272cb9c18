"""One kidney injury is one alert, and a relapse pages only if it is more than marginal."""

import json

import pytest

from stream_ee.clinical.profile import load_profile
from stream_ee.engine.episode import RECOVERY_SLOTS
from stream_ee.events.inputs import Admission
from stream_ee.models.model import Need
from stream_ee.store.rows import RULE_STATE
from tests.engine.ward import CALM, Ward
from tests.models.stubs import raised_by

# In mL/h, at 100 kg. The model is at `alert` while the last hour is under 0.5 mL/kg/h.
PLENTY, MARGINAL, SCANT = 150, 45, 5
PIPELINE = raised_by(
    load_profile("human"), {"-urine.rate_1h": 0.5}, "aki", (Need(("urine",)),), intercept=0.85
)


class Kidneys(Ward):
    def __init__(self, weight=100):
        super().__init__(PIPELINE)
        self.hour = 0
        self.receives(Admission(subject="ann", time=self.now, weight_kg=weight))

    def passes(self, urine, hours, **values):
        self.reads_hourly(self.hour, self.hour + hours - 1, hr=CALM, urine=urine, **values)
        self.hour += hours
        return self

    @property
    def pages(self):
        """Each page's KDIGO stage. Nobody ticks the clock, so none is a reminder."""
        return [c.alert.current.kdigo_stage for c in self.changes if c.kind != "resolved"]


@pytest.fixture
def eased():
    """Paged once for low urine, and `low` for the last few hours."""
    ward = Kidneys().passes(PLENTY, 13, creatinine=1).passes(MARGINAL, 4).passes(PLENTY, 6)
    assert ward.issued[-1].assessment.aki_level == "low"
    return ward


def test_urine_that_drifts_across_the_limit_is_one_alert(eased):
    for _ in range(3):
        assert eased.passes(MARGINAL, 7).issued[-1].assessment.aki_level == "alert"
        eased.passes(PLENTY, 6)
    assert eased.notifications == ["aki raised"]


def test_it_resolves_on_recovery_and_the_next_injury_pages_at_once(eased):
    eased.passes(PLENTY, RECOVERY_SLOTS - 6)
    assert eased.notifications == ["aki raised"]
    eased.passes(PLENTY, 1).passes(MARGINAL, 1)
    assert eased.notifications == ["aki raised", "aki resolved", "aki raised"]


def test_a_marginal_relapse_pages_in_the_hour_that_it_reaches_stage_2(eased):
    assert eased.passes(MARGINAL, 11).pages == [0]
    assert eased.passes(MARGINAL, 1).pages == [0, 2]
    assert eased.passes(PLENTY, 6).passes(MARGINAL, 12).pages == [0, 2, 2]
    assert eased.notifications == ["aki raised", "aki escalated", "aki escalated"]


def test_a_relapse_with_scant_urine_pages_and_so_does_its_stage_2(eased):
    eased.passes(MARGINAL, 12).passes(PLENTY, 8)
    assert eased.passes(SCANT, 5).pages == [0, 2, 1]
    assert eased.changes[-1].note == "it has come back"
    assert eased.passes(SCANT, 7).pages == [0, 2, 1, 2]


def test_a_marginal_relapse_pages_once_creatinine_rises(eased):
    assert eased.passes(MARGINAL, 4).passes(MARGINAL, 1, creatinine=1.4).pages == [0, 1]


def test_an_alert_that_was_stored_with_no_injury_still_resolves():
    ward = Kidneys().passes(PLENTY, 13).passes(MARGINAL, 4)
    subject = ward.engine.subjects["ann"]
    stored = json.loads(RULE_STATE.dump_json(subject.state))
    del stored["memory"]["aki"]["injury"]
    subject.state = RULE_STATE.validate_json(json.dumps(stored))
    assert ward.passes(PLENTY, 4).notifications == ["aki raised", "aki resolved"]


@pytest.mark.parametrize(("admitted", "charted"), [(162, {}), (None, {"weight": 162})])
def test_a_page_for_urine_gives_the_volume_and_the_weight_that_was_used(admitted, charted):
    ward = Kidneys(admitted).passes(75, 13, **charted)
    assert ward.last.reasons == ["KDIGO stage 2: urine 0.46 mL/kg/h over 12 h (75 mL/h at 162 kg)"]
