"""Worker processes on real servers, a replay that keeps running, and the ways to break them.

The failure test checks what comes out, and the benchmark reports the pauses.
"""

import asyncio
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import httpx2
from stream_ee_sim.replay import replay

from stream_ee.clinical.clock import now
from stream_ee.clinical.profile import load_profile
from stream_ee.cluster.inputs import partition_of
from stream_ee.events.inputs import Reading
from stream_ee.sources.broker import Broker
from tests.processes import STREAM_EE, Daemon, until

PARTITIONS = 12
"""Pauses are timed for each of this many shares of the subjects, whatever the cluster has."""
LOG = "stream-ee_log"
HUMAN = load_profile("human")

_TRICKLE, _STEADY = 200, 10
"""Milliseconds between messages. The trickle saves the stays for the failures."""


class Feed:
    """Replays stays to the servers from a thread, at a pace that can be changed."""

    def __init__(self, servers, recordings, end):
        self.pause, self.readings, self.total = _TRICKLE, [], None
        self._stopping = False
        first, *others = (Broker.at(server.mqtt_url) for server in servers.all)
        sending = replay(recordings, HUMAN, first, end=end, progress=self._paced, others=others)
        self._thread = threading.Thread(target=self._run, args=(sending,), daemon=True)
        self._thread.start()

    def _run(self, sending):
        self.total = asyncio.run(sending)

    def _paced(self, messages, *_):
        for due in messages:
            if self._stopping:
                return
            if isinstance(due.message, Reading):
                self.readings.append((due.message.subject, due.message.time))
            yield due._replace(at=now() + self.pause)

    def finish(self):
        """Send the rest at once."""
        self.pause = 0
        self._thread.join()
        assert self.total

    def stop(self):
        self._stopping = True
        self._thread.join()


class Cluster:
    def __init__(self, servers, folder, *arguments, **settings):
        self.servers, self._folder, self.workers = servers, folder, []
        self._arguments = "--profile", "human", "--broker", servers.url, *arguments
        self._settings = settings
        self.page = httpx2.Client(timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.close()
        for worker in self.workers:
            worker.kill()

    def add(self):
        """Start a worker with an empty folder. The first founds the cluster."""
        name = f"worker-{len(self.workers) + 1}"
        worker = Daemon(self._folder / name, *self._arguments, worker_name=name, **self._settings)
        self.workers.append(worker)
        worker.launch()
        if len(self.workers) == 1:
            until(lambda: worker.status() == 200)
            add = ["user", "add", "ann", "--role", "responder", "--data-dir", worker.folder]
            token = subprocess.check_output(
                [STREAM_EE, *add], text=True, stderr=subprocess.PIPE
            ).strip()
            self.page.headers["authorization"] = f"Bearer {token}"
        return worker

    def get(self, worker, path):
        return self.page.get(f"{worker.url}/api/{path}").raise_for_status().json()

    def roster(self, worker):
        return self.get(worker, "system")["cluster"]["workers"]

    def is_settled(self, workers=None):
        """Whether each of these is ready, and knows that they alone share the partitions evenly."""
        workers = workers or self.workers

        def is_even(cluster):
            shares = [len(each["partitions"]) for each in cluster["workers"]]
            dealt = [range(n, cluster["partitions"], len(workers)) for n in range(len(workers))]
            return sorted(shares) == sorted(map(len, dealt))

        return all(
            worker.status() == 200 and is_even(self.get(worker, "system")["cluster"])
            for worker in workers
        )

    def settle(self):
        until(self.is_settled, pause=0.25)

    def busiest(self):
        """The worker that takes the devices' messages, and then the others."""
        roster = self.roster
        name = until(
            lambda: [w["name"] for w in roster(self.workers[0]) if "devices" in w["roles"]]
        )
        return sorted(self.workers, key=lambda worker: worker.folder.name != name[0])


class Drill:
    """Each failure is mended afterwards. `pauses` has the seconds for which it stopped scoring."""

    def __init__(self, cluster, feed):
        self._cluster, self._feed, self.pauses = cluster, feed, {}

    @property
    def failures(self):
        return [self.lose_a_worker, self.lose_a_server, self.freeze_a_worker, self.add_a_worker]

    def lose_a_worker(self):
        victim, *others = self._cluster.busiest()
        with self._timed("a worker is killed and its disk deleted", others):
            victim.kill()
            shutil.rmtree(victim.folder)
        victim.launch()
        self._cluster.settle()

    def lose_a_server(self):
        servers = self._cluster.servers
        victim = servers.leader(LOG)
        with self._timed("the server that leads the log is killed", self._cluster.workers):
            victim.kill()
        servers.start()
        self._cluster.settle()

    def freeze_a_worker(self):
        victim, *others = self._cluster.busiest()
        with self._timed("a worker is frozen past its lease", others):
            victim.process.send_signal(signal.SIGSTOP)
        with self._timed("that worker is thawed", self._cluster.workers, others[0]):
            victim.process.send_signal(signal.SIGCONT)

    def add_a_worker(self):
        with self._timed("a third worker is added", self._cluster.workers):
            self._cluster.add()

    @contextmanager
    def _timed(self, failure, workers, witness=None):
        """Time the longest that any partition goes without scoring, as one worker's folder shows.

        It ends once `workers` share all the work, and each partition has since scored a reading.
        """
        feed, witness = self._feed, witness or workers[0]
        feed.pause = 0  # So that the failure finds batches on their way.
        enough = witness.count("assessments") + 100
        until(lambda: witness.count("assessments") >= enough, pause=0.005)
        feed.pause = _STEADY
        [(seen,)] = witness.query("SELECT max(seq) FROM assessments")
        scored_at = [time.monotonic()] * PARTITIONS
        yield
        longest, waiting, settled_from = 0, set(range(PARTITIONS)), None

        def has_resumed():
            nonlocal longest, seen, settled_from
            if settled_from is None and self._cluster.is_settled(workers):
                settled_from = len(feed.readings)
            new = set() if settled_from is None else set(feed.readings[settled_from:])
            rows = witness.query("SELECT seq, subject, time FROM assessments WHERE seq > ?", seen)
            moment = time.monotonic()
            for seq, subject, at in rows:
                seen, partition = max(seen, seq), partition_of(subject, PARTITIONS)
                longest, scored_at[partition] = max(longest, moment - scored_at[partition]), moment
                if (subject, at) in new:
                    waiting.discard(partition)
            return not waiting

        until(has_resumed, pause=0.2)
        feed.pause, self.pauses[failure] = _TRICKLE, longest
