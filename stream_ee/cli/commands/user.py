"""`stream-ee user`: who may sign in to the ward page and the API."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ee.cli.daemon_options import DEFAULT_DATA_DIR, DataDir
from stream_ee.cli.terminal import console, warn

if TYPE_CHECKING:
    from stream_ee.store.users import Users

user = typer.Typer(
    help="Add, list, revoke and restore the ward page's users.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(help="As it will stand in the history of actions.")]


class Role(StrEnum):
    viewer = "viewer"
    responder = "responder"
    researcher = "researcher"


@user.command()
def add(
    name: Name,
    role: Annotated[
        Role,
        typer.Option(
            case_sensitive=False,
            help="A viewer sees. A responder also acts. A researcher also sees what is in shadow.",
        ),
    ] = Role.viewer,
    unit: Annotated[
        list[str] | None,
        typer.Option(
            help="See only this care unit's subjects. May be repeated. "
            "`none` stands for the subjects that have no unit. "
            "With shards, `south/ICU` is another shard's unit, and `south/*` is all of them."
        ),
    ] = None,
    auditor: Annotated[bool, typer.Option("--auditor", help="May read the audit.")] = False,
    expires_in_days: Annotated[
        float | None,
        typer.Option(min=0, max=1e5, metavar="DAYS", help="By default, a token never expires."),
    ] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Print a new user's token. It is stored hashed, and cannot be shown again."""
    from stream_ee.clinical.clock import now
    from stream_ee.clinical.errors import InputError
    from stream_ee.clinical.time import DAY
    from stream_ee.store.users import User, new_token, token_hash

    if any(not each.strip() or "," in each for each in unit or ()):
        raise InputError("Give one name with each --unit, as in --unit MICU --unit SICU.")
    expires = None if expires_in_days is None else now() + round(expires_in_days * DAY)
    token = new_token()
    new = User(name, role.value, now(), False, tuple(unit) if unit else None, auditor, expires)
    with _users(data_dir, create=True) as users:
        _make(partial(users.put, new, token_hash(token), False), users, data_dir)
    print(token)
    where = f" in {' and '.join(unit)}" if unit else ""
    console.print(
        f"{name} is a {role}{where}. Paste this token into the ward page, "
        "or send it to the API as `Authorization: Bearer TOKEN`."
    )


@user.command("list")
def list_(data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Show each user's name, role, when they were added, whether they can sign in, and limits."""
    from stream_ee.clinical.clock import now
    from stream_ee.clinical.time import SECOND, iso

    with _users(data_dir) as users:
        for each in users.all():
            state = (
                "revoked" if each.revoked else "expired" if each.has_expired(now()) else "active"
            )
            more = [
                each.units and f"units {', '.join(each.units)}",
                each.auditor and "auditor",
                each.expires and f"until {iso(each.expires // SECOND * SECOND)}",
            ]
            added = iso(each.created // SECOND * SECOND)
            print(each.name, each.role, added, state, *filter(None, more), sep="\t")


@user.command()
def revoke(name: Name, data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """End a person's access, in open pages and through the identity provider too."""
    from stream_ee.store import database

    with _users(data_dir) as users:
        _make(partial(users.revoke, name), users, data_dir)
    with closing(database.read_as_stored(data_dir)) as db:
        is_upgraded = database.format_of(db) == database.FORMAT
    if is_upgraded:
        console.print(f"{name} can no longer sign in, until `user restore` or `user add`.")
    else:
        console.print(
            f"{name} is signed out, and has no token. The identity provider can still let them "
            "in, until this release's daemon runs on this folder."
        )


@user.command()
def restore(name: Name, data_dir: DataDir = DEFAULT_DATA_DIR) -> None:
    """Let a revoked person sign in through the identity provider again."""
    with _users(data_dir) as users:
        _make(partial(users.restore, name), users, data_dir)
    console.print(
        f"{name} may sign in through the identity provider again. "
        "No old token works: `user add` makes a new one."
    )


def _make(change: partial[None], users: "Users", folder: Path) -> None:
    from stream_ee.cluster.requests import ask_worker
    from stream_ee.store.database import belongs_to_a_cluster

    if belongs_to_a_cluster(folder):
        ask_worker(folder, users, change)
    else:
        change()


@contextmanager
def _users(folder: Path, create: bool = False) -> Iterator["Users"]:
    import sqlite3

    from stream_ee.clinical.errors import InputError
    from stream_ee.store import database
    from stream_ee.store.users import Users

    if not create:
        database.read(folder).close()
    elif not (folder / database.FILE).exists():
        warn(f"{folder} is a new data folder. Run the daemon with the same --data-dir.")
    try:
        with closing(database.write(folder)) as db, db:
            yield Users(db)
    except sqlite3.OperationalError as error:
        raise InputError(f"{folder} cannot be written: {error}. Nothing was changed.") from None
