from stream_ee.clinical.time import SECOND
from stream_ee.events.inputs import Reading
from tests.web.site import LOW, START

LONGEST_STEP = """() => {
    const { data, layout } = document.querySelector(".chart");
    const [first, last] = layout.xaxis.range.map((text) => Date.parse(text.replace(" ", "T")));
    const all = data.find(({ name }) => name === "Heart rate").x.map(Date.parse);
    const times = all.filter((time) => first <= time && time <= last);
    return Math.max(...times.slice(1).map((time, i) => time - times[i]));
}"""


def test_a_zoom_brings_back_the_values_that_thinning_left_out(site, sign_in):
    site.feed(
        *(
            Reading(subject="p1", time=START + n * SECOND, values={"hr": LOW + n % 7})
            for n in range(3000)
        )
    )
    page = sign_in(site, timezone_id="Asia/Kolkata")
    page.get_by_text("p1", exact=True).first.click()
    area = page.locator(".chart .nsewdrag").first
    area.hover()
    assert page.evaluate(LONGEST_STEP) > SECOND
    box = area.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + 40, box["y"] + box["height"] / 2, steps=4)
    with page.expect_response(lambda response: "first=" in response.url):
        page.mouse.up()
    page.wait_for_function(f"() => ({LONGEST_STEP})() === {SECOND}")
