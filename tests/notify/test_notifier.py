"""Retries, order, shadow mode and status, with a real outbox and HTTP receiver."""

import asyncio
import socket
import threading

import pytest

from stream_ee.clinical.profile import load_profile
from stream_ee.engine.sending_bed import HeldValue, SendingBed
from stream_ee.models.pipeline import load_pipeline
from stream_ee.notify import senders, worker
from stream_ee.notify.destination import Destination
from stream_ee.notify.notifier import check_destinations
from stream_ee.store.store import open_store
from tests.notify.conftest import NotifyingSite
from tests.processes import SECRET, free_port
from tests.store.folders import released_folder

A_WHILE = 0.15
"""Many turns of a worker's loop, in which something must not happen."""


def attempted(receiver):
    return [id for id, *_ in receiver.attempts]


async def test_a_failure_is_retried_with_its_id_and_holds_back_only_its_own_alert(site, receiver):
    receiver.answer = lambda payload: 503 if payload["data"]["subject"] == "ann" else 200
    async with site.running(receiver.url):
        site.changes("ann", "raised", "acknowledged")
        site.changes("bob", "raised")
        await site.until(lambda: receiver.accepted and len(receiver.attempts) > 3)
        assert set(attempted(receiver)) == {"ann-raised-1", "bob-raised-1"}
        receiver.answer = lambda _: 200
        await site.settles()
    assert list(receiver.accepted) == ["bob-raised-1", "ann-raised-1", "ann-acknowledged-1"]


@pytest.mark.parametrize("failures", [1, 5, 50, 5000])
def test_the_wait_between_attempts_is_half_a_minute_at_most(failures):
    assert 1 <= worker.back_off(failures) <= 30


async def test_one_refusal_at_the_end_of_an_outage_does_not_end_the_retries(site, receiver):
    answers = [200, 404, 503, 503, 503]
    receiver.answer = lambda _: answers.pop()
    async with site.running(receiver.url):
        site.changes("ann", "raised")
        await site.settles()
    assert site.states() == ["delivered"]


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_holds_back_every_alert_for_that_receiver(site, receiver, status):
    answers = [200, 200, (status, {"Retry-After": "1"})]
    receiver.answer = lambda _: answers.pop()
    async with site.running(receiver.url) as notifier:
        site.changes("ann", "raised")
        await site.until(lambda: notifier.status()[0].error)
        site.changes("bob", "raised")
        await site.settles()
    first, *later = (time for _, time, _ in receiver.attempts)
    assert min(later) - first >= 1


async def test_a_receiver_that_is_gone_gets_nothing_until_a_person_asks(site, receiver):
    receiver.answer = lambda _: 410
    async with site.running(receiver.url) as notifier:
        site.changes("ann", "raised")
        await site.until(lambda: notifier.status()[0].error)
        site.changes("bob", "raised")
        await asyncio.sleep(A_WHILE)
        assert attempted(receiver) == ["ann-raised-1"]
        assert "no longer in use (HTTP 410)" in notifier.status()[0].error
        receiver.answer = lambda _: 200
        assert await notifier.retry_all("ward") == 2
        await site.settles()
    assert site.states() == ["delivered", "delivered"]


async def test_a_redirect_is_not_followed_and_the_failure_is_kept_for_a_retry(site, receivers):
    moved, elsewhere = receivers().start(), receivers().start()
    moved.answer = lambda _: (307, {"Location": elsewhere.url})
    async with site.running(moved.url) as notifier:
        site.changes("ann", "raised", "resolved")
        await site.settles()
        assert (site.states(), elsewhere.attempts) == (["failed", "failed"], [])
        moved.answer = lambda _: 200
        assert await notifier.retry(2)
        await site.settles()
        assert not await notifier.retry(2)
    assert list(moved.accepted) == ["ann-raised-1", "ann-resolved-1"]


async def test_a_page_is_never_sent_after_its_resolution(site, receiver):
    receiver.answer = lambda payload: 400 if payload["type"] == "alert.raised" else 200
    async with site.running(receiver.url) as notifier:
        site.changes("ann", "raised", "resolved")
        await site.settles()
        assert site.states() == ["superseded", "delivered"]
        # As a folder of format 1 can hold it.
        with site.db:
            site.db.execute("UPDATE outbox SET state = 'failed' WHERE seq = 1")
        receiver.answer = lambda _: 200
        await notifier.retry(1)
        await site.settles()
    assert list(receiver.accepted) == ["ann-resolved-1"]


async def test_a_good_test_does_not_hide_an_open_alert_that_has_paged_nobody(site, receiver):
    receiver.answer = lambda payload: 200 if payload["type"] == "test" else 403
    async with site.running(receiver.url):
        site.changes("ann", "raised")
        await site.settles()
    async with site.running(receiver.url) as notifier:
        assert notifier.status()[0].error == "1 open alert has not reached it yet"
        await notifier.send_test("nina")
        await site.until(lambda: site.states()[1] == "delivered")
        assert notifier.status()[0].error
        await site.settles()

        receiver.answer = lambda _: 200
        await notifier.send_test("nina")
        await site.settles()
        assert receiver.got(subject="ann")
        assert notifier.status()[0][3:7] == (None, 0, 0, 0)


async def test_one_destination_can_be_tested_alone(site, receivers):
    ward, other = receivers().start(), receivers().start()
    async with site.running(ward.url, {"name": "other", "url": other.url}) as notifier:
        assert not await notifier.send_test("nina", "nowhere")
        assert await notifier.send_test("nina", "other")
        await site.settles()
    assert other.got("test", by="nina")
    assert not ward.attempts


async def test_shadow_mode_withholds_waiting_pages_but_resolves_those_that_arrived(site, receiver):
    async with site.running(receiver.url):
        site.changes("paged", "raised")
        await site.settles()
    site.changes("paged", "escalated")
    site.changes("over", "raised")
    site.changes("open", "raised")
    site.changes("kidney", "raised", condition="aki")

    async with site.running(receiver.url, shadow=["sepsis"]) as notifier:
        site.changes("paged", "resolved")
        site.changes("over", "resolved")
        await site.settles()
        assert await notifier.retry_all() == 0
    assert set(attempted(receiver)) == {"paged-raised-1", "paged-resolved-1", "kidney-raised-1"}

    async with site.running(receiver.url):
        await site.until(lambda: receiver.got(subject="open"))
        await site.settles()
    assert attempted(receiver)[3:] == ["open-raised-1"]


async def test_a_removed_destinations_pages_never_follow_later_news(site, receivers):
    new, consultant = receivers().start(), receivers().start()
    escalations = {"name": "consultant", "url": consultant.url, "only_escalated": True}
    async with site.running(f"http://127.0.0.1:{free_port()}", escalations):
        site.changes("ann", "raised", "escalated", "resolved")
        await site.until(lambda: site.states().count("delivered") == 2)
    async with site.running({"name": "new", "url": new.url}, escalations):
        await site.settles()
    assert attempted(new) == ["ann-raised-1", "ann-escalated-1", "ann-resolved-1"]
    assert attempted(consultant) == ["ann-escalated-1", "ann-resolved-1"]


async def test_a_released_folders_waiting_and_failed_deliveries_still_go(
    tmp_path_factory, receiver
):
    folder = released_folder(tmp_path_factory.mktemp("released"))
    with open_store(folder, load_pipeline(load_profile("swine"), None)) as store:
        site = NotifyingSite(store.db, folder)
        async with site.running({"name": "pager", "url": receiver.url}) as notifier:
            await site.settles()
            assert await notifier.retry_all() == 2
            await site.settles()
    assert [(each["data"]["subject"], each["type"]) for each in receiver.accepted.values()] == [
        ("open", "alert.raised"),
        ("resolved", "alert.raised"),
        ("resolved", "alert.resolved"),
    ]


async def test_every_destination_is_told_once_that_monitoring_stopped_and_is_back(site, receiver):
    answers = [503]
    receiver.answer = lambda _: answers.pop() if answers else 200
    narrow = {"url": receiver.url, "conditions": ["aki"], "only_escalated": True}
    site.db.execute("PRAGMA query_only = ON")
    async with site.running(narrow) as notifier:
        for _ in range(3):
            notifier.monitoring_resumed()
            notifier.monitoring_stopped("the disk is full")
        await site.until(lambda: receiver.accepted)
        await asyncio.sleep(A_WHILE)
        assert len(receiver.accepted) == 1
        notifier.monitoring_resumed()
        await site.until(lambda: len(receiver.accepted) == 2)
    [stopped] = receiver.got(condition="monitoring_stopped")
    assert "the disk is full" in stopped["reasons"][1]
    assert receiver.got("alert.resolved", id=stopped["id"])


async def test_a_hanging_receiver_does_not_delay_another(site, receiver):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hanging = {"name": "mute", "url": f"http://127.0.0.1:{mute.getsockname()[1]}/"}
        async with site.running(hanging | {"timeout_seconds": 600}, receiver.url) as notifier:
            for number in range(20):
                site.changes(f"pig-{number}", "raised")
            await site.until(lambda: len(receiver.accepted) == 20)
            assert notifier.status()[0][3:5] == (None, 20)


async def test_a_time_out_is_retried(site, receiver):
    release = threading.Event()
    receiver.answer = lambda _: release.wait(60) and 200
    async with site.running({"url": receiver.url, "timeout_seconds": 0.2}) as notifier:
        site.changes("ann", "raised")
        await site.until(lambda: len(receiver.attempts) >= 2)
        assert notifier.status()[0].error == "it did not answer within 0.2 s"
        release.set()


async def test_a_resolution_goes_in_the_place_of_a_page_that_is_failing(site, receiver):
    receiver.answer = lambda payload: 200 if payload["type"] == "alert.resolved" else 503
    async with site.running(receiver.url):
        site.changes("ann", "raised")
        await site.until(lambda: receiver.attempts)
        site.changes("ann", "acknowledged", "resolved")
        await site.settles()
    assert site.states() == ["superseded", "superseded", "delivered"]
    assert list(receiver.accepted) == ["ann-resolved-1"]


async def test_an_arrest_passes_a_long_queue_and_the_requests_that_hang(site, receiver):
    release = threading.Event()
    receiver.answer = lambda sent: (
        200 if sent["data"]["subject"] == "ann" else release.wait(60) and 200
    )
    async with site.running({"url": receiver.url, "timeout_seconds": 600}):
        for number in range(100):
            site.changes(f"pig-{number}", "raised", condition="aki")
        await site.until(lambda: len(receiver.attempts) == worker.AT_ONCE)
        site.changes("ann", "raised", condition="deterioration")
        await site.until(lambda: receiver.accepted)
        assert attempted(receiver)[worker.AT_ONCE :] == ["ann-raised-1"]
        release.set()


async def test_an_arrest_passes_what_has_been_read_ahead(site, receiver, monkeypatch):
    monkeypatch.setattr(worker, "_POLL", 600)
    await test_an_arrest_passes_a_long_queue_and_the_requests_that_hang(site, receiver)


async def test_a_backlog_gives_way_until_all_is_sent_once_and_in_order(site, receiver, monkeypatch):
    monkeypatch.setattr(worker, "_POLL", 600)
    monkeypatch.setattr(worker, "_PROMPT", 600)
    kinds = "raised", "escalated", "resolved"
    async with site.running(receiver.url) as notifier:
        for number in range(50):
            site.changes(f"pig{number}", *kinds)
        await notifier.catch_up(60)
        assert set(site.states()) == {"delivered"}
    by_alert = sorted(attempted(receiver), key=lambda id: int(id[3:].partition("-")[0]))
    assert by_alert == [f"pig{number}-{kind}-1" for number in range(50) for kind in kinds]


async def test_a_backlog_does_not_wait_for_a_receiver_that_hangs(site):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hanging = {"url": f"http://127.0.0.1:{mute.getsockname()[1]}/", "timeout_seconds": 600}
        async with site.running(hanging) as notifier, asyncio.timeout(60):
            site.changes("ann", "raised")
            await notifier.catch_up(600)
            assert site.states() == ["pending"]


def test_the_queue_is_in_order_of_urgency_and_then_of_age(site, receiver):
    site.set_up(receiver.url)
    site.changes("answered", "acknowledged", condition="deterioration")
    for name in "aki 1", "no_data 1", "sepsis 1", "uncharted 1", "deterioration 1", "sepsis 2":
        site.changes(name, "raised", condition=name.split()[0])
    order = [each.alert_id for each in site.outbox.due("ward", 1, 10)]
    assert order[:4] == ["uncharted 1", "deterioration 1", "sepsis 1", "sepsis 2"]
    assert order[4:] == ["no_data 1", "aki 1", "answered"]


def test_what_holds_up_a_page_is_as_urgent_as_that_page(site, receiver):
    site.set_up(receiver.url)
    site.changes("kidney", "raised", condition="aki")
    site.changes("arrest", "acknowledged", "escalated", condition="deterioration")
    order = [(each.id, each.urgency) for each in site.outbox.due("ward", 1, 10)]
    assert order == [("arrest-acknowledged-1", 0), ("kidney-raised-1", 3)]


def test_a_technical_page_waits_for_sepsis_unless_it_has_a_critical_value(site, receiver):
    site.set_up(receiver.url)
    site.changes("clock", "raised", condition="system_fault")
    for name, critical in ("calm", {}), ("critical", {"hr": (HeldValue(0, 22), "")}):
        site.changes(
            name, "raised", condition="unmonitored", sender=SendingBed(name, critical=critical)
        )
    site.changes("septic", "raised")
    order = [each.alert_id for each in site.outbox.due("ward", 1, 10)]
    assert order == ["critical", "septic", "clock", "calm"]


async def test_check_says_what_is_wrong_in_plain_words_and_without_the_url(tmp_path, receiver):
    urls = {
        "good": receiver.url,
        "off": f"http://127.0.0.1:{free_port()}/hush",
        "plain": receiver.url.replace("http:", "https:"),
    }
    destinations = [Destination(name=name, url=url) for name, url in urls.items()]
    found = check_destinations(destinations, SECRET, tmp_path)
    assert {name: problem async for name, problem in found} == {
        "good": None,
        "off": "nothing answers at its address, so it may be switched off or off the network",
        "plain": "a secure connection to it cannot be made",
    }
    assert not list(tmp_path.iterdir())


def test_a_destination_takes_every_condition_unless_it_names_some():
    wanted = Destination(url="http://127.0.0.1/").takes
    assert all(map(wanted, ["deterioration", "sepsis", "shock", "no_data", "broker_down"]))


@pytest.mark.parametrize("header", ["", "soon", "-1", f"1 Jan {'9' * 30} 00:00:00 GMT"])
def test_a_senseless_retry_after_is_ignored(header):
    assert senders._seconds(header) == 0
