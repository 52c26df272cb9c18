"""A shard's worker, as the web server sees it. It takes the other shards' tokens too.

Only the shard that made a token knows it, and is asked at each use. So revoking it, signing out
and expiry take effect in every shard at once.
"""

import asyncio

from fastapi import HTTPException
from pydantic import TypeAdapter

from stream_ee.clinical.errors import InputError
from stream_ee.cluster.backend import WorkerBackend
from stream_ee.cluster.calls import Calls, Reply, ShardError
from stream_ee.cluster.worker import Worker
from stream_ee.store.users import User, token_hash

USER, SIGN_OUT = "user", "sign-out"
"""Kinds of call."""

_USER: TypeAdapter[User | None] = TypeAdapter(User | None)
_MOST_REMEMBERED = 10_000
_EVERY_UNIT = "*"


async def silence_of(calls: Calls, shard: str) -> str | None:
    """Why no worker of that shard is able to answer, if none is."""
    try:
        await calls.ask(shard, USER, b"")
    except ShardError as error:
        return str(error)
    return None


class ShardBackend(WorkerBackend):
    def __init__(self, worker: Worker, calls: Calls) -> None:
        super().__init__(worker)
        self._calls = calls
        self._homes: dict[str, str] = {}
        """The shard that made each token, by its hash. No other need answer to refuse it."""

    async def user(self, token: str) -> User | None:
        if not (found := await self._find(token)):
            return None
        user, home = found
        # A user of this shard may have been given a name like another shard's "Ann (north)".
        shards = self._calls.shards
        is_plain = home == self.shard and not user.name.endswith(tuple(f"({s})" for s in shards))
        return user._replace(
            name=user.name if is_plain else f"{user.name} ({home})",
            units=self._units_in(self._calls.own, user, home),
        )

    async def shards(self, token: str) -> list[str]:
        found = await self._find(token)
        return [each for each in self._calls.shards if found and self._units_in(each, *found) != ()]

    async def end_session(self, token: str) -> None:
        if found := await self._find(token):
            try:
                await self._calls.ask(found[1], SIGN_OUT, token.encode())
            except ShardError as error:
                raise HTTPException(503, str(error)) from None

    async def tell_user(self, _caller: str, token: bytes, reply: Reply) -> None:
        await self.check_current()
        await reply(_USER.dump_json(await super().user(token.decode())))

    async def sign_out(self, _caller: str, token: bytes, _reply: Reply) -> None:
        await self.check_current()
        await super().end_session(token.decode())

    async def check_current(self) -> None:
        await self.catch_up()
        if not self.is_current():
            raise InputError(f"its worker {self._worker.name} is out of touch with the cluster.")

    def _units_in(self, shard: str, user: User, home: str) -> tuple[str, ...] | None:
        """`ICU` is a unit of the user's own shard, `south/ICU` is another's, and `south/*` all."""
        if user.units is None:
            return None
        placed = [self._place(unit, home) for unit in user.units]
        units = tuple(unit for where, unit in placed if where == shard)
        return None if _EVERY_UNIT in units else units

    def _place(self, unit: str, home: str) -> tuple[str, str]:
        named = next((each for each in self._calls.shards if unit.startswith(f"{each}/")), None)
        return (named, unit.removeprefix(f"{named}/")) if named else (home, unit)

    async def _find(self, token: str) -> tuple[User, str] | None:
        """The token's holder, and the shard that made it."""
        own, hashed = self._calls.own, token_hash(token)
        if user := await super().user(token):
            found: tuple[User, str] | None = user, own
        else:
            possible = [self._homes[hashed]] if hashed in self._homes else self._calls.shards
            found = await self._ask_for(token, [each for each in possible if each != own])
        if found:
            self._homes[hashed] = found[1]
            if len(self._homes) > _MOST_REMEMBERED:
                del self._homes[next(iter(self._homes))]
        return found

    async def _ask_for(self, token: str, shards: list[str]) -> tuple[User, str] | None:
        """The first to know it. A shard's silence must not sign out its users' wall screens."""

        async def ask(shard: str) -> tuple[User, str] | ShardError | None:
            try:
                user = _USER.validate_json(await self._calls.ask(shard, USER, token.encode()))
            except ShardError as error:
                return error
            return (user, shard) if user else None

        asking, silent = [asyncio.create_task(ask(each)) for each in shards], None
        try:
            for answer in asyncio.as_completed(asking):
                if isinstance(found := await answer, tuple):
                    return found
                silent = silent or found
        finally:
            for task in asking:
                task.cancel()
        if silent:
            raise HTTPException(503, f"Your sign-in cannot be checked. {silent}")
        return None
