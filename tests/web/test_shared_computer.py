"""What one person opened is gone when their sign-in ends, and is not opened for the next."""

from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, to_datetime
from tests.web.page import count_tones, press, region, serious_faults
from tests.web.site import ALERT, LOW, admitted, hourly


def expect_blank(page):
    expect(page.get_by_role("alert")).to_contain_text("This screen is not showing alerts")
    assert "Okafor" not in page.url + page.title() + page.content()


def give_token(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def test_the_next_person_finds_nothing_of_the_last_in_any_tab_or_by_going_back(site, sign_in):
    site.feed(*hourly("Okafor", LOW), *hourly("Paged", ALERT))
    site.add_user("bob", auditor=True)
    page = sign_in(site)
    unsent = []
    page.route("**/acknowledge*", lambda route: unsent.append(route))
    page.get_by_role("button", name="Not real").press("Enter")
    page.get_by_label("Find a bed or subject").fill("Okafor")
    page.get_by_role("link", name="Okafor").click()
    expect(region(page, "Readings")).to_be_visible()
    other = page.context.new_page()
    other.goto(page.url)
    expect(region(other, "Readings")).to_be_visible()
    page.get_by_role("link", name="Discharged").click()

    press(page, "Sign out")
    with page.expect_event("requestfailed", lambda request: "acknowledge" in request.url):
        unsent[0].abort()
    expect_blank(page)
    expect_blank(other)
    assert "Paged" not in page.content()
    give_token(page, site.token("bob"))
    for tab in page, other:
        expect(tab.locator(".tile")).to_have_count(2)
    for _ in range(2):
        page.go_back()
        expect(page).to_have_url(f"{site.url}/#/")
        expect(page.get_by_label("Find a bed or subject")).to_have_value("")
    assert site.get("audit", "bob", user="bob", action="viewed")["items"] == []

    # A link is kept, even if it is what shows that the browser's sign-in is over.
    other.close()
    page.goto("about:blank")
    site.revoke("bob")
    page.goto(link := f"{site.url}/#/subject?name=Paged&stay=1")
    expect_blank(page)
    give_token(page, site.token())
    expect(region(page, "Readings")).to_contain_text(str(ALERT))
    assert page.url == link


def test_a_wall_that_wakes_after_its_sign_in_has_ended_clears_without_the_daemon(site, sign_in):
    site.feed(admitted("Okafor", unit="MICU"), *hourly("Okafor", LOW))
    site.feed(admitted("Elsewhere", unit="SICU"))
    site.add_user("night", expires=now() + HOUR)
    site.add_user("sicu", units=["SICU"])
    page = sign_in(site, "night")
    page.get_by_label("Unit").select_option("MICU")
    press(page, "Sound off")
    press(page, "Admit")
    page.get_by_label("Subject", exact=True).fill("Okafor's twin")
    site.stop()
    expect(page.locator("#banners")).to_contain_text("No connection")

    count_tones(page)
    page.clock.set_system_time(to_datetime(now() + HOUR))
    expect_blank(page)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.evaluate("tones") > 0
    assert page.url == f"{site.url}/#/?unit=MICU"
    assert serious_faults(page) == []

    site.start()
    give_token(page, site.token("sicu"))
    expect(page.locator(".tile")).to_contain_text("Elsewhere")
