"""Data folders for the store's tests, filled with no daemon."""

import tarfile
from contextlib import contextmanager
from pathlib import Path

from stream_ee.clinical.time import MINUTE
from stream_ee.engine.engine import Engine, Timing
from stream_ee.events.inputs import Entry, Reading
from stream_ee.store.store import open_store
from stream_ee.store.users import User, Users, new_token, token_hash
from tests.engine.ward import CALM, MIDNIGHT, plain_pipeline


def released_folder(root, format=1):
    """Unpacks a folder that a release wrote. Beside it lie its exports of that time."""
    with tarfile.open(Path(__file__).with_name(f"format{format}") / "folder.tar.xz") as archive:
        archive.extractall(root, filter="tar")
    (root / "data").chmod(0o700)
    return root / "data"


def add_user(db, name, role, **limits):
    """Returns the token."""
    token = new_token()
    with db:
        Users(db).put(User(name, role, 0, **limits), token_hash(token), False)
    return token


def readings(subject, count, first=0):
    times = (MIDNIGHT + n * MINUTE for n in range(first, first + count))
    return [
        Entry(time, Reading(subject=subject, time=time, values={"hr": CALM + n % 7, "map": 80}))
        for n, time in enumerate(times)
    ]


class Writer:
    def __init__(self, store, pipeline):
        self.store = store
        self.engine = Engine(pipeline, Timing(), store.uptime(), store.open_alerts())
        self.engine.load(store.subjects(store.active()))

    def save(self, entries, refusals=(), now=MIDNIGHT):
        names = {getattr(entry.event, "subject", None) for entry in entries}
        self.engine.load(self.store.subjects(names - {None, *self.engine.subjects}))
        outcome = self.engine.fold(entries)
        self.store.save(outcome, refusals, self.engine.uptime, now, lambda *_: ["pager"])
        self.store.snapshots.wait()
        return outcome


@contextmanager
def writing(folder, pipeline=None):
    pipeline = pipeline or plain_pipeline()
    with open_store(folder, pipeline) as store:
        yield Writer(store, pipeline)


def filled(folder, count=100):
    with writing(folder) as writer:
        writer.save(readings("ann", count))
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
