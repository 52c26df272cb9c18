"""A cluster's workers as threads of this process, on real servers."""

import secrets
from contextlib import closing

from stream_ee.clinical.clock import now
from stream_ee.cluster.inputs import partition_of
from stream_ee.cluster.server import serving_as_worker
from stream_ee.events.inputs import Entry
from stream_ee.store import database
from tests.processes import until
from tests.web.site import Site

PARTITIONS = 4


class WorkerSite(Site):
    serving = staticmethod(serving_as_worker)

    def feed(self, *events):
        return self.on_loop(lambda: self.daemon.processor.record([Entry(now(), e) for e in events]))

    @property
    def is_running(self):
        return self._thread.is_alive()

    def owns(self, subject):
        own = [each for each in self.daemon.overview.workers if each.name == self.daemon.name]
        return bool(own) and partition_of(subject, PARTITIONS) in own[0].partitions

    def rows(self, query):
        with closing(database.read(self.folder)) as db:
            return db.execute(query).fetchall()

    def contents(self):
        """Every table but `meta`, which also holds what is the worker's own."""
        names = self.rows("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'meta'")
        return {name: self.rows(f"SELECT * FROM {name}") for (name,) in names}


class Workers:
    def __init__(self, servers, folder, **settings):
        self.prefix, self._folder = f"test-{secrets.token_hex(4)}", folder
        self._settings = {"broker": servers.url, "prefix": self.prefix, "partitions": PARTITIONS}
        self._settings |= settings
        self.servers, self.all, self.tokens = servers, [], {}

    def make(self, name, folder=None, **settings):
        given = self._settings | {"worker_name": name} | settings
        worker = WorkerSite(folder or self._folder / name, **given)
        worker._tokens = self.tokens
        self.all.append(worker)
        return worker

    def start(self, name, folder=None, **settings):
        worker = self.make(name, folder, **settings).start()
        self.settle()
        return worker

    @property
    def running(self):
        return [each for each in self.all if each.is_running]

    def settle(self):
        """Wait until each worker knows that the work is shared evenly, and all of it is done."""

        def is_settled(worker):
            shares = [len(each.partitions) for each in worker.daemon.overview.workers]
            even = len(shares) == len(self.running) and max(shares) - min(shares) <= 1
            return even and worker.client(None).get("/readyz").status_code == 200

        until(lambda: all(map(is_settled, self.running)))

    def agree(self):
        """Wait until every store holds the same rows."""
        first, *others = self.running
        until(lambda: all(each.contents() == first.contents() for each in others))

    def stop(self):
        for worker in self.all:
            worker.stop()
