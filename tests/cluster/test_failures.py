"""Real ICU stays through three servers and two workers, while machines fail."""

import json
from contextlib import ExitStack

from paho.mqtt.publish import multiple

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import SECOND, iso
from stream_ee.formats.read import read_recordings
from tests.cluster.drill import HUMAN, PARTITIONS, Cluster, Drill, Feed
from tests.daemon.feeds import kidney_injury
from tests.daemon.test_real_recordings import assert_alike
from tests.processes import table, until

END = now() // SECOND * SECOND
ANSWERS = {"acknowledged": {"note": "seen"}, "snoozed": {"snooze_minutes": 60}}
"""A subject of each name gets this answer to its alert. The subject `ignored` gets none."""


def is_replayed(about):
    return (about["subject"] or "").startswith("p0")


def episodes(receiver):
    """The webhook ids of the beginning and the end of each alert in the replayed stays."""
    return {
        (payload["type"], payload["data"]["id"], webhook_id)
        for webhook_id, payload in list(receiver.accepted.items())
        if payload["type"] in ("alert.raised", "alert.resolved") and is_replayed(payload["data"])
    }


def test_no_failure_changes_a_score_or_an_alert(
    unpacked, cli, broker, daemons, receivers, servers, tmp_path
):
    files = sorted((unpacked("physionet2019") / "training_setA").iterdir())[:500]
    receiver, alone = receivers().start(), receivers().start()
    with ExitStack() as stack:
        settings = {"escalate_after_minutes": 0.5, "partitions": PARTITIONS}
        cluster = stack.enter_context(
            Cluster(servers, tmp_path, "--webhook", receiver.url, **settings)
        )
        first, second = cluster.add(), cluster.add()
        cluster.settle()
        feed = Feed(servers, read_recordings(files, HUMAN), END)
        stack.callback(feed.stop)

        injuries = [each for name in (*ANSWERS, "ignored") for each in kidney_injury(name)]
        messages = [(topic, json.dumps(body), 1) for topic, body in injuries]
        multiple(messages, "127.0.0.1", servers.all[0].mqtt_port)
        answered = {}
        for worker, (name, answer) in zip((first, second), ANSWERS.items(), strict=True):
            [alert] = until(lambda name=name: receiver.got(subject=name))
            url = f"{worker.url}/api/alerts/{alert['id']}/acknowledge"
            cluster.page.post(url, json=answer).raise_for_status()
            answered[name] = cluster.get(worker, f"alerts?subject={name}")["items"]
            assert [each["state"] for each in answered[name]] == [name]

        drill = Drill(cluster, feed)
        for failure in drill.failures:
            failure()
            for worker in cluster.workers:
                for name, alerts in answered.items():
                    assert cluster.get(worker, f"alerts?subject={name}")["items"] == alerts
        assert len(episodes(receiver)) > 10, "too few alerts came among the failures"
        feed.finish()

        single = daemons("--profile", "human", "--broker", broker.url, "--webhook", alone.url)
        single.start()
        cli("replay", *files, "--broker", broker.url, "--speed", "max", "--end", iso(END))
        single.settle(broker)
        scored = table(cli("score", *files, "--profile", "human").stdout)
        assert len(scored) > 15_000

        for worker in cluster.workers:
            until(lambda worker=worker: worker.count("subjects WHERE active") == 3)
            until(lambda worker=worker: not worker.count("outbox WHERE state = 'pending'"))
            for options in ([], ["--as-issued"]):
                rows = table(cli("export", "--data-dir", worker.folder, *options).stdout)
                assert_alike(list(filter(is_replayed, rows)), scored)
        assert alone.got(condition="sepsis")
        assert episodes(receiver) == episodes(alone)

        until(lambda: receiver.got("alert.escalated", subject="ignored"))
        for name, kinds in {
            "ignored": ["alert.raised", "alert.escalated"],
            "acknowledged": ["alert.raised", "alert.acknowledged"],
            "snoozed": ["alert.raised", "alert.acknowledged"],
        }.items():
            sent = list(receiver.accepted.values())
            assert [each["type"] for each in sent if each["data"]["subject"] == name] == kinds
        assert not any("Traceback" in worker.log for worker in cluster.workers)
