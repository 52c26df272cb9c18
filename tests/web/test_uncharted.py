from playwright.sync_api import expect

from stream_ee.events.inputs import Uncharted
from tests.web.page import press, region, serious_faults, submit
from tests.web.site import WELL, admitted, readings


def test_a_value_that_is_on_no_chart_shows_until_someone_answers_it(site, sign_in):
    site.feed(admitted("ann", bed="4B"), *readings("ann", WELL))
    site.feed(
        Uncharted(subject="ann", reasons=("calcium: <b>0.6</b> is flagged as critical. Unknown",)),
        Uncharted(subject=None, reasons=("potassium in ICU 7: 8.5 is critical",)),
    )
    page = sign_in(site)
    expect(page.locator(".tile")).to_contain_text("Calcium: <b>0.6</b> is flagged as critical")
    expect(page.locator(".banner")).to_contain_text("Potassium in ICU 7: 8.5 is critical")
    assert serious_faults(page) == []
    press(page, "Acknowledge", page.locator(".banner"))
    submit(page, "Acknowledge")
    expect(page.locator(".banner.lesser")).to_contain_text("acknowledged")
    page.locator(".tile").click()
    press(page, "Acknowledge", region(page, "Uncharted value"))
    submit(page, "Acknowledge")
    expect(page.locator(".tag.waiting")).to_have_count(0)
