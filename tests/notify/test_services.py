"""What each service gets from Apprise's own plugin. Every request is turned to a loopback mock."""

import email
import email.policy
import re
import socketserver
import threading

import pytest
from apprise.plugins.base import NotifyBase
from requests.adapters import HTTPAdapter

from tests.notify.mock_service import MockService

SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"


@pytest.fixture
def service(monkeypatch):
    """The host that a request was meant for becomes the start of its path."""
    send = HTTPAdapter.send

    def to_the_mock(adapter, request, **options):
        request.url = f"{service.url}/{request.url.partition('://')[2]}"
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", to_the_mock)
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
    with MockService() as service:
        yield service


@pytest.fixture
def life(site, service):
    """The requests for two alerts. The daemon restarts before the first is resolved."""

    async def run(url):
        steps = ["ann raised", "bob raised", "ann escalated", "ann acknowledged"], ["ann resolved"]
        for between_restarts in steps:
            async with site.running(url):
                for step in between_restarts:
                    site.changes(*step.split())
                    await site.settles()
        assert site.states() == ["delivered"] * 5
        return service.requests

    return run


@pytest.mark.parametrize("options", ["", "?dedup=fixed&action=trigger"])
async def test_pagerduty_triggers_for_each_page_and_resolves_only_that_alert(life, options):
    sent = [request.json for request in await life(f"pagerduty://routing@key{options}")]
    assert [(each["event_action"], each["dedup_key"]) for each in sent] == [
        ("trigger", "ann-raised-1"),
        ("trigger", "bob-raised-1"),
        ("trigger", "ann-escalated-1"),
        ("resolve", "ann-raised-1"),
        ("resolve", "ann-escalated-1"),
    ]
    assert sent[0]["payload"]["severity"] == "critical"
    assert sent[0]["payload"]["summary"].startswith("Sepsis alert raised: ann")


async def test_splunk_opens_acknowledges_and_recovers_each_incident(life):
    sent = [request.json for request in await life("splunk://routing@key")]
    assert [(each["message_type"], each["entity_id"]) for each in sent] == [
        ("CRITICAL", "ann-raised-1"),
        ("CRITICAL", "bob-raised-1"),
        ("CRITICAL", "ann-escalated-1"),
        ("ACKNOWLEDGEMENT", "ann-raised-1"),
        ("ACKNOWLEDGEMENT", "ann-escalated-1"),
        ("RECOVERY", "ann-raised-1"),
        ("RECOVERY", "ann-escalated-1"),
    ]


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
async def test_opsgenie_and_jira_open_and_close_by_alias(life, scheme):
    requests = await life(f"{scheme}://key/@nina/@omar")
    opened = [request.json for request in requests[:3]]
    aliases = [each["alias"] for each in opened]
    assert aliases == ["ann-raised-1", "bob-raised-1", "ann-escalated-1"]
    assert [each["username"] for each in opened[0]["responders"]] == ["nina", "omar"]
    assert [request.path.partition("/v2/alerts/")[2] for request in requests[3:]] == [
        f"{page}/{action}?identifierType=alias"
        for action in ("acknowledge", "close")
        for page in ("ann-raised-1", "ann-escalated-1")
    ]
    assert {request.headers["Authorization"] for request in requests} == {"GenieKey key"}


async def test_a_key_that_may_not_acknowledge_does_not_hold_back_an_escalation(site, service):
    service.answer = lambda request: 403 if "acknowledge" in request.path else 202
    async with site.running("opsgenie://key"):
        site.changes("ann", "raised", "acknowledged", "escalated")
        await site.settles()
    assert site.states() == ["delivered", "superseded", "delivered"]


@pytest.mark.parametrize("url", ["opsgenie://key", "jira://key", "splunk://a@b", "pagerduty://a@b"])
async def test_a_test_opens_an_incident(site, service, url):
    async with site.running(url) as notifier:
        await notifier.send_test("nina")
        await site.settles()
    [request] = service.requests
    assert b"No subject needs attention" in request.body
    assert b"failure" in request.body or b"critical" in request.body.lower()


@pytest.mark.parametrize("url", [SLACK, "workflows://teams.invalid/workflow/signature"])
async def test_slack_and_teams_get_words_for_a_person_and_no_markup(site, service, url):
    async with site.running(url):
        site.changes("<!channel>", "raised", "resolved")
        await site.settles()
    raised, resolved = (str(request.json) for request in service.requests)
    assert "Sepsis alert raised: ‹!channel›" in raised
    assert "heart rate 145" in raised
    assert "Sepsis alert resolved" in resolved


@pytest.mark.parametrize("url", [f"{SLACK}/#good/#bad", "json://good.invalid, json://bad.invalid"])
async def test_a_recipient_that_refuses_neither_repeats_nor_blocks_another(site, service, url):
    def is_bad(request):
        return "bad" in request.path or request.json.get("channel") == "#bad"

    service.answer = lambda request: 403 if is_bad(request) else 200
    async with site.running(url) as notifier:
        site.changes("ann", "raised", "escalated")
        await site.settles()
        errors = {status.error for status in notifier.status()}
    raised, escalated = (request.body for request in service.requests if not is_bad(request))
    assert b"raised" in raised
    assert b"escalated" in escalated
    assert errors == {None, "it does not accept our key or password (HTTP 403)"}


async def test_hanging_services_do_not_delay_a_healthy_one(site, service):
    """There are more of them than Apprise's own pool has threads."""
    release = threading.Event()
    service.answer = lambda request: ("good" in request.path or release.wait(60)) and 200
    hanging = " ".join(f"json://slow.invalid/{number}?rto=600" for number in range(40))
    async with site.running(hanging, {"name": "good", "url": "json://good.invalid"}):
        site.changes("ann", "raised", "escalated")
        try:
            await site.until(lambda: site.states().count("delivered") == 2)
        finally:
            release.set()


class MailHandler(socketserver.StreamRequestHandler):
    """Enough of SMTP to take mail for everyone but `left@`."""

    def handle(self):
        self.wfile.write(b"220 mock\r\n")
        for line in self.rfile:
            if line.lower().startswith(b"data"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mail.append(email.message_from_bytes(text, policy=email.policy.SMTP))
            self.wfile.write(b"550 unknown\r\n" if b"<left@" in line else b"250 ok\r\n")


async def test_each_mail_address_has_its_own_queue(site, service):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), MailHandler) as server:
        server.mail, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        to = "from=icu@ward.invalid&to=left@ward.invalid,nina@ward.invalid"
        async with site.running(f"mailto://127.0.0.1:{server.server_address[1]}?{to}") as notifier:
            site.changes("ann", "raised", "escalated")
            await site.until(lambda: {each.pending for each in notifier.status()} == {0, 2})
        server.shutdown()
    assert [(mail["to"], mail["subject"]) for mail in server.mail] == [
        ("nina@ward.invalid", "Sepsis alert raised: ann"),
        ("nina@ward.invalid", "Sepsis alert escalated: ann"),
    ]


@pytest.mark.parametrize(
    "url", [SLACK, "workflows://teams.invalid/w/s", "pagerduty://a@b", "opsgenie://key"]
)
async def test_each_service_gets_the_whole_link_to_the_alert(site, service, url):
    async with site.running(url) as notifier:
        notifier.page_url = "https://ward.example.org"
        site.changes("a_b", "raised")
        await site.settles()
    link = r"https://ward\.example\.org/#/subject\?name=a_b&(amp;)?stay=\d*&(amp;)?alert=\w+"
    assert re.search(link, str(service.requests[0].json))
