"""Opens a data folder's SQLite database, and brings an older format up to date."""

import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from filelock import FileLock

from stream_ee.clinical.errors import InputError
from stream_ee.store import damage
from stream_ee.store.damage import DamagedStore, explaining_damage

FILE = "store.sqlite"
SECRET_FILE = "webhook-secret"
CLUSTER = "cluster"
"""The key in `meta` under which a worker's store has its cluster's id."""
SHARD = "shard"
"""The key in `meta` for the shard's name, which is empty if there are no shards."""

MIGRATIONS = [
    script.read_text("utf-8")
    for script in sorted(Path(__file__).with_name("migrations").glob("*.sql"))
]
"""Script `n` turns format `n - 1` into format `n`. Add to the list; never edit a released one."""

FORMAT = len(MIGRATIONS)

SMALL_STORE = 100_000_000
"""Up to this many bytes, reading or rewriting the whole store takes about a second."""

_KEPT_MODELS = f"models/*-{'[0-9a-f]' * 8}/model.json"


def make_private(folder: Path) -> None:
    """Create a folder that only its user can enter. One already in use is left as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        folder.chmod(0o700)


def exists(folder: Path) -> bool:
    """Whether the folder has a store. One that has lost its store is damaged, not new."""
    file = folder / FILE
    if not file.is_file():
        if (folder / f"{FILE}-wal").exists() or any(folder.glob(_KEPT_MODELS)):
            raise DamagedStore(folder, f"its {FILE} is missing")
        return False
    # Checked before SQLite sees the file, as it would delete the log that lies beside it.
    if not file.stat().st_size:
        raise DamagedStore(folder, f"its {FILE} is empty")
    return True


def belongs_to_a_cluster(folder: Path) -> bool:
    if not exists(folder):
        return False
    with closing(read_as_stored(folder)) as db, explaining_damage(folder):
        return get_meta(db, CLUSTER) is not None


def read(folder: Path, verify: bool = False) -> sqlite3.Connection:
    """A connection to the store in today's format, which changes nothing in the folder.

    A store of an older format is upgraded in a temporary copy, as its folder may be read-only or
    an older daemon may be running on it.
    """
    with ExitStack() as cleanup, explaining_damage(folder):
        db = cleanup.enter_context(closing(read_as_stored(folder)))
        if verify:
            damage.verify(db, folder)
        if format_of(db) < FORMAT:
            return _upgraded_copy(db, folder)
        cleanup.pop_all()
        return db


def read_as_stored(folder: Path) -> sqlite3.Connection:
    """A connection that cannot write, to the store in whichever format it has."""
    if not exists(folder):
        raise InputError(f"{folder} is not a data folder: it has no {FILE}.")
    # To read, SQLite makes two files beside the store, unless it is told that nobody is writing.
    frozen = not os.access(folder, os.W_OK) and not (folder / f"{FILE}-wal").exists()
    return _connect(folder, "immutable=1" if frozen else "mode=ro")


def write(folder: Path) -> sqlite3.Connection:
    """A connection whose commits survive a power cut. It creates a store, but upgrades none."""
    make_private(folder)
    if not exists(folder):
        _create(folder)
    read_as_stored(folder).close()
    db = _connect(folder, "mode=rw")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")
    db.execute("PRAGMA secure_delete = ON")
    db.execute("PRAGMA cache_size = -32000")
    db.execute("PRAGMA journal_size_limit = 64000000")
    return db


def upgrade(db: sqlite3.Connection) -> None:
    """Run the migrations that the store lacks, in one transaction."""
    if scripts := "\n;".join(MIGRATIONS[format_of(db) :]):
        with db:
            db.executescript(f"BEGIN IMMEDIATE; {scripts}\n; PRAGMA user_version = {FORMAT}")


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def size_of(db: sqlite3.Connection) -> int:
    """In bytes, free pages included."""
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(query).fetchone()[0])


def get_meta(db: sqlite3.Connection, key: str) -> str | None:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return row[0] if row else None


def set_meta(db: sqlite3.Connection, key: str, value: str) -> None:
    db.execute("REPLACE INTO meta VALUES (?, ?)", (key, value))


def _create(folder: Path) -> None:
    """Build the store under another name, so that a crash cannot leave an empty one."""
    with FileLock(folder / "create.lock", mode=0o600):
        if not exists(folder):
            partial = folder / f"{FILE}.partial"
            partial.unlink(missing_ok=True)
            partial.touch(0o600)
            with closing(sqlite3.connect(partial)) as db:
                upgrade(db)
            partial.rename(folder / FILE)
    (folder / "create.lock").unlink(missing_ok=True)


def _connect(folder: Path, options: str) -> sqlite3.Connection:
    address = f"{(folder / FILE).resolve().as_uri()}?{options}"
    with ExitStack() as cleanup, explaining_damage(folder):
        try:
            db = sqlite3.connect(address, uri=True, check_same_thread=False)
            cleanup.callback(db.close)
            version = format_of(db)
        except sqlite3.OperationalError as error:
            raise InputError(
                f"{folder / FILE} cannot be opened: {error}. "
                "Run this as the folder's owner, or on a copy that you can write to."
            ) from None
        if version < 1:
            raise DamagedStore(folder, f"its {FILE} is not a store of stream-ee")
        if version > FORMAT:
            raise InputError(
                f"{folder} has format {version}, which is newer than this release's {FORMAT}. "
                "Nothing was changed. Upgrade stream-ee to open it."
            )
        cleanup.pop_all()
    return db


def _upgraded_copy(db: sqlite3.Connection, folder: Path) -> sqlite3.Connection:
    # With no name, SQLite makes a private file that vanishes with the connection.
    copy = sqlite3.connect("", check_same_thread=False)
    try:
        db.backup(copy)
        upgrade(copy)
    except sqlite3.OperationalError as error:
        copy.close()
        raise InputError(
            f"{folder} has an older format, which is read through a temporary copy, and that "
            f"failed: {error}. Set TMPDIR to a folder with {2 * size_of(db) / 1e6:,.0f} MB free."
        ) from None
    copy.execute("PRAGMA query_only = ON")
    return copy
