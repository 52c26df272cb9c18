"""Sign-in through a real OpenID Connect provider on loopback, which requires PKCE."""

import re
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import HOUR, SECOND
from stream_ee.daemon.settings import load_settings
from stream_ee.web.provider import Provider
from tests.processes import Receiver, free_port, until
from tests.web.page import press, submit
from tests.web.site import ALERT, LOW, Site, admitted, hourly

GROUPS = [
    {"name": "micu-nurses", "role": "responder", "units": ["MICU"]},
    {"name": "sicu-nurses", "role": "responder", "units": ["SICU"]},
    {"name": "staff"},
    {"name": "study", "role": "researcher"},
    {"name": "privacy", "auditor": True},
]
PROVIDER = Path(__file__).with_name("provider")


def oidc_settings(groups):
    oidc = {"issuer": f"http://127.0.0.1:{free_port()}", "client_id": "ward", "client_secret": "s"}
    return oidc | {"label": "St Mary's", "group": groups}


@contextmanager
def identity_provider(site):
    if not (PROVIDER / "node_modules").exists():
        pytest.skip("needs an identity provider: run npm ci --prefix tests/web/provider")
    port = site.settings.oidc.issuer.rpartition(":")[2]
    command = ["node", PROVIDER / "serve.mjs", port, site.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider:
        try:
            assert "listening\n" in provider.stdout
            yield
        finally:
            provider.terminate()


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    pager, oidc = Receiver().start(), oidc_settings(GROUPS)
    site = Site(tmp_path_factory.mktemp("sign-in") / "data", oidc=oidc, webhook=[pager.url]).start()
    try:
        with identity_provider(site):
            yield SimpleNamespace(site=site, pager=pager)
    finally:
        site.stop()
        pager.stop()


def answer_of_provider(browser, site, who, **changed):
    """Fill in the provider's forms. Returns the address that it then sends the browser to."""
    asked = httpx2.URL(browser.get(f"{site.url}/auth/login").headers["location"])
    answer = browser.get(asked.copy_merge_params(changed))
    for prompt in "login", "consent":
        form = {"prompt": prompt, "login": who, "password": "any"}
        answer = browser.send(browser.post(answer.next_request.url, data=form).next_request)
    assert "code" in answer.next_request.url.params
    return answer.next_request.url


@pytest.mark.slow
def test_a_sign_in_gives_a_token_once_with_the_groups_role_and_units(hospital):
    site = hospital.site
    with httpx2.Client(base_url=site.url, timeout=120) as browser:
        callback = answer_of_provider(browser, site, "ann")
        back = browser.get(callback.copy_add_param("next", "https://elsewhere.example"))
        page, ticket = back.headers["location"].split("#ticket=")
        assert page == f"{site.url}/"

        token = browser.post("/auth/token", json={"ticket": ticket}).json()
        assert browser.post("/auth/token", json={"ticket": ticket}).status_code == 401
        assert browser.get(callback).headers["location"].endswith("#refused=failed")

        assert browser.get("/api/ward").status_code == 401
        browser.headers["Authorization"] = f"Bearer {token}"
        ward = browser.get("/api/ward").json()
        assert [ward[k] for k in ("user", "role", "units")] == [
            "ann@example.org",
            "responder",
            ["MICU"],
        ]
        assert site.on_loop(lambda: site.users.holding(token, now() + 12 * HOUR)) is None
        browser.post("/auth/sign-out")
        assert browser.get("/api/ward").status_code == 401


@pytest.mark.slow
@pytest.mark.parametrize(
    ("who", "changed", "same_browser", "refusal"),
    [
        ("porter", {}, True, "group"),
        ("joiner", {}, True, "overage"),
        ("ann", {"prompt": "", "max_age": ""}, True, "remembered"),
        ("ann", {"state": "another"}, True, "failed"),
        ("ann", {"nonce": "another"}, True, "failed"),
        ("ann", {"code_challenge": "a" * 43}, True, "failed"),
        ("ann", {}, False, "failed"),
    ],
)
def test_a_wrong_sign_in_is_refused(hospital, who, changed, same_browser, refusal):
    with httpx2.Client(timeout=120) as browser:
        callback = answer_of_provider(browser, hospital.site, who, **changed)
        if not same_browser:
            browser.cookies.clear()
        assert browser.get(callback).headers["location"].endswith(f"/#refused={refusal}")


@pytest.mark.slow
def test_someone_revoked_stays_out_until_she_is_restored(hospital, cli):
    site = hospital.site

    def sign_in():
        with httpx2.Client(base_url=site.url, timeout=120) as browser:
            back = browser.get(answer_of_provider(browser, site, "cat")).headers["location"]
            return browser.post("/auth/token", json={"ticket": back.split("#ticket=")[1]})

    def user(*words):
        return cli("user", *words, "--data-dir", site.folder)

    def status(method, path, token):
        headers = {"Authorization": f"Bearer {token}"}
        return site.client(None).request(method, path, headers=headers).status_code

    token = sign_in().json()
    user("revoke", "Cat@example.org")
    assert (status("GET", "/api/ward", token), sign_in().status_code) == (401, 403)
    assert re.findall(r"cat@\S+\tviewer\t\S+\t(.*)", user("list").stdout) == ["revoked"]
    user("restore", "cat@example.org")
    assert status("GET", "/api/ward", token) == 401
    # She need not be signed in to be revoked.
    assert status("POST", "/auth/sign-out", sign_in().json()) == 204
    user("revoke", "cat@example.org")
    assert sign_in().status_code == 403


def answer_prompts(page, who):
    press(page, "Sign in with St Mary's")
    page.locator("[name=login]").fill(who)
    page.locator("[name=password]").fill("any")
    press(page, "Sign-in")
    press(page, "Continue")


def test_a_paged_person_follows_the_link_and_the_next_person_is_asked_who_they_are(hospital, visit):
    site, name = hospital.site, "Zoë & 7%"
    site.feed(admitted(name, unit="MICU", bed="4"), *hourly(name, LOW, ALERT))
    until(lambda: hospital.pager.got())
    link, id = map(hospital.pager.attempts[0][2]["data"].get, ("url", "id"))
    assert link == f"{site.url}/#/subject?name=Zo%C3%AB+%26+7%25&stay=1&alert={id}"

    page = visit(link, viewport={"width": 390, "height": 700})
    page.route("https://**", lambda route: route.abort())  # The provider's web font.
    answer_prompts(page, "ann")
    expect(page.get_by_role("button", name="Acknowledge").first).to_be_in_viewport()
    assert page.url == link
    page.get_by_role("button", name="Acknowledge").first.click()
    submit(page, "Acknowledge")
    changes = [change for alert in site.get("alerts")["items"] for change in alert["changes"]]
    assert ("acknowledged", "ann@example.org") in {(c["kind"], c["by"]) for c in changes}

    site.revoke("ann@example.org")
    expect(page.get_by_role("alert").filter(has_text="You are signed out")).to_be_visible()
    site.write(partial(site.users.restore, "ann@example.org"))
    answer_prompts(page, "bob")
    expect(page.locator("footer")).to_contain_text("bob@example.org")
    assert page.url == f"{site.url}/#/"
    history = page.context.new_cdp_session(page).send("Page.getNavigationHistory")
    assert not [each for each in history["entries"] if "name=" in each["url"]]


@pytest.mark.slow
def test_tokens_work_while_the_provider_is_down(sites, dead_end):
    site = sites(oidc={"issuer": dead_end, "client_id": "ward", "group": GROUPS})
    assert site.client(None).get("/auth/login").headers["location"].endswith("#refused=failed")
    assert site.get("ward")["role"] == "responder"


@pytest.mark.parametrize(
    ("groups", "role", "units", "auditor"),
    [
        ("staff", "viewer", None, False),
        (["micu-nurses", "sicu-nurses"], "responder", ("MICU", "SICU"), False),
        (["staff", "micu-nurses"], "responder", ("MICU",), False),
        (["study", "sicu-nurses", "privacy"], "responder", ("SICU",), True),
    ],
)
def test_groups_combine_without_widening_a_role(groups, role, units, auditor):
    provider = Provider(issuer="https://id.example.org", client_id="ward", group=GROUPS)
    user = provider.user({"sub": "1", "groups": groups}, 0)
    assert (user.role, user.units, user.auditor) == (role, units, auditor)


@pytest.mark.parametrize(
    ("claims", "required", "asked"),
    [
        ({"auth_time": 970}, True, True),
        ({"auth_time": 960}, True, False),
        ({"auth_time": 960}, False, False),
        ({}, True, False),
        ({}, False, True),
    ],
)
def test_a_password_counts_only_if_it_was_given_during_this_sign_in(claims, required, asked):
    provider = Provider(
        issuer="https://id.example.org", client_id="ward", group=GROUPS, require_auth_time=required
    )
    assert provider.has_just_asked({"iat": 1000} | claims, took=30 * SECOND) is asked


@pytest.mark.parametrize(
    ("issuer", "settings", "message"),
    [
        ("http://id.example.org", {}, "must begin with https"),
        ("https://id.example.org", {"http": "0.0.0.0:8750"}, "needs public_url"),
        ("https://id.example.org", {"public_url": "http://ward.example.org"}, "needs public_url"),
        ("https://id.example.org", {"public_url": "https://ward.example.org/#/"}, "address alone"),
    ],
)
def test_sign_in_never_crosses_the_network_unencrypted(issuer, settings, message, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "ward-server")
    oidc = {"issuer": issuer, "client_id": "ward", "group": GROUPS}
    with pytest.raises(InputError, match=message):
        load_settings(None, {"profile": "human", "oidc": oidc, **settings})
