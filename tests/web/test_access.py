import io
import re
import stat
import sys
from functools import partial
from itertools import islice
from uuid import uuid4

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import DAY
from stream_ee.daemon.welcome import welcome
from stream_ee.web.app import MOST_BODY_BYTES
from tests.web.routes import operations
from tests.web.site import ALERT, hourly


def test_no_route_answers_without_a_valid_token(shared_site):
    site = shared_site
    site.feed(*hourly("p1", ALERT))
    for method, path in operations(site):
        for headers in {}, {"Authorization": "Bearer see_0123"}:
            answer = site.client(None).request(
                method, path, params={"subject": "p1", "token": site.token()}, headers=headers
            )
            assert answer.status_code == 401, path


@pytest.mark.parametrize("role", ["viewer", "researcher"])
def test_only_a_responder_can_act(shared_site, role):
    site = shared_site
    changes = [(method, path) for method, path in operations(site) if method != "get"]
    assert {site.client(role).request(*each, json={}).status_code for each in changes} == {403}
    assert site.get("ward", role)["role"] == role


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://proxy.example"}, 204),
        ({"Origin": "http://ward.example:80", "Host": "ward.example:80"}, 204),
    ],
)
def test_a_request_from_another_site_is_refused(shared_site, headers, status):
    before, form = set(shared_site.tiles()), {"subject": uuid4().hex}
    answer = shared_site.client().post("/api/admissions", json=form, headers=headers)
    assert answer.status_code == status
    assert list(shared_site.tiles().keys() - before) == [form["subject"]] * (status == 204)


def test_the_page_may_run_only_its_own_scripts_and_answers_are_not_cached(shared_site):
    site = shared_site
    policy = site.client(None).get("/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
    assert site.client().get("/api/subjects").headers["cache-control"] == "no-store"


def test_a_body_over_the_limit_is_refused_even_with_no_stated_length(shared_site):
    chunks = (b" " * 1024 for _ in range(MOST_BODY_BYTES // 1024 + 1))
    assert shared_site.client().post("/api/readings", content=chunks).status_code == 413


def test_users_are_added_and_revoked_while_the_daemon_runs(site, cli):
    folder = "--data-dir", site.folder
    token = cli("user", "add", "Ann Lee", "--role", "Responder", *folder).stdout.strip()
    ann = {"Authorization": f"Bearer {token}"}
    assert site.client(None).get("/api/ward", headers=ann).json()["user"] == "Ann Lee"
    assert "revoke the user first" in cli("user", "add", "ann lee", *folder, check=False).stderr

    with site.client(None).stream("GET", "/api/stream", headers=ann) as stream:
        cli("user", "revoke", "ann lee", *folder)
        beats = list(islice(stream.iter_lines(), 1000))
    assert 0 < len(beats) < 1000
    assert site.client(None).get("/api/ward", headers=ann).status_code == 401
    assert re.fullmatch(r"Ann Lee\tresponder\t\S+\trevoked\n", cli("user", "list", *folder).stdout)


def test_a_user_added_before_the_first_start_is_a_viewer_and_no_link_is_made(sites, cli, tmp_path):
    token = cli("user", "add", "ann", "--data-dir", tmp_path / "data").stdout.strip()
    assert token.encode() not in (tmp_path / "data" / "store.sqlite").read_bytes()
    site = sites(tmp_path / "data")
    answer = site.client(None).get("/api/ward", headers={"Authorization": f"Bearer {token}"})
    assert answer.json()["role"] == "viewer"
    assert site.on_loop(lambda: welcome(site.daemon, site.url)) is None


def test_with_no_terminal_the_first_link_goes_to_a_private_file(site, capfd):
    link = site.on_loop(lambda: welcome(site.daemon, site.url))
    file = site.folder / "sign-in-link"
    assert file.read_text().strip() == link
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    address, token = link.split("#token=")
    assert address == f"{site.url}/"
    assert token not in "".join(capfd.readouterr())
    assert site.on_loop(lambda: welcome(site.daemon, site.url)) is None


def test_on_a_terminal_the_link_is_printed_and_not_stored(site, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    site.token()
    link = site.on_loop(lambda: welcome(site.daemon, "http://0.0.0.0:8750", always=True))
    assert link.startswith("http://127.0.0.1:8750/#token=")
    assert link in sys.stderr.getvalue()
    assert not (site.folder / "sign-in-link").exists()


def test_a_token_can_be_limited_and_expire(site, cli):
    folder = "--data-dir", site.folder
    limits = "--unit", "MICU", "--unit", "CCU", "--auditor", "--expires-in-days", "2"
    token = cli("user", "add", "locum", *limits, *folder).stdout.strip()
    assert "active\tunits MICU, CCU\tauditor\tuntil 2" in cli("user", "list", *folder).stdout
    valid = [site.on_loop(partial(site.users.holding, token, now() + d * DAY)) for d in (1, 2)]
    assert [user and user.units for user in valid] == [("MICU", "CCU"), None]
    site.add_user("gone", expires=now())
    assert site.client("gone").get("/api/ward").status_code == 401
    assert cli("user", "add", "gone", *folder).stdout.startswith("see_")
