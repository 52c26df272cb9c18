import re
from xml.etree import ElementTree

from stream_ee.reports import html

NAME = '<script>"$x^2$" & 豚'


def drawing():
    figure, (axes,) = html.new_figure()
    axes.set_title(NAME)
    return figure


def svg_texts(page):
    svg = ElementTree.fromstring(re.search("<svg.*</svg>", page, re.DOTALL)[0])
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_a_name_stays_text_in_every_block_and_in_a_figure():
    blocks = [
        *(block(NAME) for block in (html.heading, html.subheading, html.paragraph, html.notice)),
        html.bullets([NAME]),
        html.tiles([(NAME, NAME, NAME)]),
        html.table([NAME], [[NAME]], NAME),
        html.figure(drawing(), NAME, NAME),
    ]
    page = html.page(NAME, blocks, NAME)
    assert page.count("<script>") == html.page("", []).count("<script>")
    assert NAME in svg_texts(page)


def test_a_simulated_figure_says_so_even_when_saved_alone():
    for simulated in True, False:
        page = html.page("", [html.figure(drawing(), "a")], simulated=simulated)
        assert ("Simulated" in svg_texts(page)) == simulated


def test_a_report_first_defines_the_terms_that_it_uses_and_no_others():
    page = html.page("", [html.paragraph("12 slots, with a horizon of 6 h")])
    assert re.findall("<dt>(.*?)</dt>", page) == ["stay", "onset", "slot", "horizon"]
    assert page.index("<dt>horizon") < page.index("12 slots")
