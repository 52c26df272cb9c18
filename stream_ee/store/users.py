"""Who may sign in. Only a hash of each token is stored.

A *user* has one token, from `stream-ee user add`. A *session* is one sign-in through an identity
provider: it has a token of its own, and always expires. A person's last session is kept, so
that their name can be revoked. A revoked name is a user with no token, and opens no session.
"""

import json
import secrets
import sqlite3
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal, NamedTuple, TypeAlias

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import Millis
from stream_ee.store.database import SHARD, get_meta

Role: TypeAlias = Literal["viewer", "responder", "researcher"]

LONGEST_NAME = 64

_REVOKED = "FROM users WHERE token_hash IS NULL"


class User(NamedTuple):
    name: str
    role: Role
    created: Millis
    revoked: bool = False
    units: tuple[str, ...] | None = None
    """The care units whose subjects they may see. None means every subject."""
    auditor: bool = False
    """They may read the audit."""
    expires: Millis | None = None

    def has_expired(self, now: Millis) -> bool:
        return self.expires is not None and self.expires <= now


class Users:
    """Nothing is cached, so a running daemon sees at once what another process changes.

    The store may have format 1, which has no sessions and only a user's first four columns.
    The methods that write commit nothing: call them within a transaction.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def put(self, user: User, hashed: str, replace: bool) -> None:
        """The name of a revoked or expired user may be used anew."""
        name, role, now, _, units, auditor, expires = user._replace(name=user.name.strip())
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise InputError(f"A user's name must have 1 to {LONGEST_NAME} printable characters.")
        row: tuple[object, ...] = (name, role, hashed, now)
        if self._is_upgraded():
            row += (_as_json(units), auditor, expires)
        elif units is not None or auditor or expires is not None:
            raise InputError(
                "An earlier release wrote this data folder, and would ignore a user's limits. "
                "Start this release's daemon on it first. Nothing was changed."
            )
        # A refusal below rolls this back.
        query = "DELETE FROM users WHERE name = ? RETURNING *"
        for found in self._db.execute(query, (name,)).fetchall():
            old = _to_user(*found)
            if not (replace or old.revoked or old.has_expired(now)):
                raise InputError(
                    f"There is already a user {name}. "
                    "For a new token or role, revoke the user first."
                )
        self._db.execute(f"INSERT INTO users VALUES ({', '.join('?' * len(row))})", row)

    def open_session(self, user: User, hashed: str) -> None:
        """For someone for whom the identity provider has vouched."""
        name, role, created, _, units, auditor, expires = user
        if any(self._db.execute(f"SELECT 1 {_REVOKED} AND name = ?", (name,))):
            raise InputError(f"{name} is revoked. `stream-ee user restore` lets them in again.")
        self._db.execute("DELETE FROM sessions WHERE name = ? AND expires <= ?", (name, created))
        self._db.execute(
            "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)",
            (name, role, hashed, created, _as_json(units), auditor, expires),
        )

    def end_session(self, hashed: str) -> None:
        """A user's own token is not a session's, and stays valid."""
        self._db.execute("UPDATE sessions SET expires = 0 WHERE token_hash = ?", (hashed,))

    def revoke(self, name: str) -> None:
        """End the token and the sessions that have this name, and let it open no other."""
        key = (name.strip(),)
        if self._is_upgraded():
            self._db.execute("UPDATE sessions SET expires = 0 WHERE name = ?", key)
            self._db.execute(
                "INSERT OR IGNORE INTO users SELECT name, role, NULL, created, units, auditor, "
                "NULL FROM sessions WHERE name = ? ORDER BY created DESC LIMIT 1",
                key,
            )
        if not self._db.execute("UPDATE users SET token_hash = NULL WHERE name = ?", key).rowcount:
            raise InputError(
                f"There is no user {name}. `stream-ee user list` shows them all. To keep out "
                "someone who has yet to sign in, take them out of your identity provider's groups."
                f"{self._elsewhere()}"
            )

    def restore(self, name: str) -> None:
        """Let a revoked name open sessions again. What was ended stays ended."""
        if not self._db.execute(f"DELETE {_REVOKED} AND name = ?", (name.strip(),)).rowcount:
            raise InputError(
                f"{name} is not revoked. `stream-ee user list` shows who is.{self._elsewhere()}"
            )

    def _elsewhere(self) -> str:
        if not (shard := get_meta(self._db, SHARD)):
            return ""
        return (
            f"\nThis is the shard {shard}. For a user of another, run this on a data folder of "
            "that shard, without the shard in brackets after their name."
        )

    def holding(self, token: str, now: Millis) -> User | None:
        """The user who holds this token, unless it is unknown, revoked or expired."""
        for table in self._tables():
            query = f"SELECT * FROM {table} WHERE token_hash = ?"
            if row := self._db.execute(query, (token_hash(token),)).fetchone():
                user = _to_user(*row)
                return None if user.has_expired(now) else user
        return None

    def all(self) -> list[User]:
        """The users, and then the sessions of those who are not revoked."""
        shown = f"token_hash IS NULL OR name NOT IN (SELECT name {_REVOKED})"
        return [
            _to_user(*row)
            for table in self._tables()
            for row in self._db.execute(f"SELECT * FROM {table} WHERE {shown} ORDER BY name")
        ]

    def _tables(self) -> tuple[str, ...]:
        return ("users", "sessions") if self._is_upgraded() else ("users",)

    def _is_upgraded(self) -> bool:
        return any(self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sessions'"))


def _to_user(name: str, role: Role, hashed: str | None, created: Millis, *limits: Any) -> User:
    units, auditor, expires = limits or (None, False, None)
    units = None if units is None else tuple(json.loads(units))
    return User(name, role, created, hashed is None, units, bool(auditor), expires)


def _as_json(units: Sequence[str] | None) -> str | None:
    return None if units is None else json.dumps(units)


def new_token() -> str:
    return f"see_{secrets.token_hex(24)}"


def token_hash(token: str) -> str:
    """A token has 192 random bits, so unlike a password it needs no salt or slow hash."""
    return sha256(token.encode()).hexdigest()
