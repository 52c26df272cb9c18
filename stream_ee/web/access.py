"""Who is calling, and what they may see and do."""

from collections.abc import Callable, Iterable
from typing import Annotated, NamedTuple, TypeVar, cast

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.errors import InputError
from stream_ee.engine.chart import Chart
from stream_ee.events.care_units import is_among
from stream_ee.events.inputs import Admission, Event
from stream_ee.store.audit import EXPORTS, AuditAction
from stream_ee.store.history import History
from stream_ee.store.users import User
from stream_ee.web.backend import Backend
from stream_ee.web.limited import LimitedBackend

T = TypeVar("T")

_bearer = HTTPBearer(auto_error=False, description="A token from `stream-ee user add`.")
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


class Session(NamedTuple):
    """One signed-in request."""

    backend: Backend
    """Narrowed to the caller's units."""
    user: User
    token: str
    whole: Backend
    """Not narrowed. Nothing about a subject may pass from here to the caller."""

    @property
    def hidden(self) -> tuple[Condition, ...]:
        return () if self.user.role == "researcher" else self.backend.shadow

    async def has_lapsed(self) -> bool:
        """The token has stopped working, or the shard that made it does not answer."""
        try:
            return await self.backend.user(self.token) is None
        except HTTPException:
            return True

    async def read(self, query: Callable[[History], T]) -> T:
        """Query the part of the history that the caller may see."""
        return await self.backend.read(query, self.hidden)

    async def chart(self, subject: str) -> Chart:
        chart = await self.backend.chart(subject)
        if chart is None:
            raise HTTPException(404, f"There is no subject {subject}{self._where}.")
        return chart

    def channel(self, name: str) -> str:
        """The profile's name for a channel, which may be given by an alias."""
        profile = self.backend.pipeline.profile
        if not (named := profile.find(name[:100])):
            raise InputError(profile.unknown(name[:60]))
        return named.name

    async def audit(self, action: AuditAction, subjects: Iterable[str | None]) -> None:
        """Call before an answer names subjects. A full disk stops an export, but not care."""
        stored = await self.backend.audit(self.user.name, action, subjects)
        if not stored and action in EXPORTS:
            raise HTTPException(503, "Nothing is exported while the audit cannot be written.")

    async def submit(self, event: Event) -> None:
        if self.user.units is not None and (name := getattr(event, "subject", None)):
            await self._check_units(name, event)
        await self.backend.submit(event, by=self.user.name)

    async def _check_units(self, name: str, event: Event) -> None:
        """A limited user may write about their units' subjects, and admit new ones to them."""
        if await self.backend.chart(name):
            return
        if await self.whole.chart(name):
            advice = "Ask someone who can see them to admit or move them. Nothing was stored."
            raise HTTPException(403, f"{name} is not{self._where}. {advice}")
        if not is_among(event.unit if isinstance(event, Admission) else None, self.user.units):
            raise HTTPException(403, f"Admit {name}{self._where} first. Nothing was stored.")

    @property
    def _where(self) -> str:
        return f" in your units ({', '.join(self.user.units)})" if self.user.units else ""


async def for_this_shard(request: Request) -> None:
    """Subjects' ids recur in other shards, so what is meant for another must not be done here."""
    own = request.app.state.backend.shard
    for shard in request.query_params.getlist("shard"):
        if shard != own:
            here = f"This is the shard {own}" if own else "There are no shards here"
            raise HTTPException(
                400,
                f"{here}, and this cannot be passed on to {shard[:60]!r}. Nothing was done. "
                "Only a request under /api is passed on, to one of those that /api/shards lists.",
            )


async def holder(backend: Backend, bearer: Bearer) -> tuple[User, str]:
    """The user and their token."""
    if bearer:
        await backend.catch_up()
    if bearer and (user := await backend.user(bearer.credentials)):
        return user, bearer.credentials
    why = (
        "That token is not known, has expired or has been revoked."
        if bearer
        else "Sign in with a token."
    )
    raise HTTPException(
        401, f"{why} `stream-ee user add` makes one.", {"WWW-Authenticate": "Bearer"}
    )


async def last_known(request: Request, bearer: Bearer) -> Session:
    """The caller, though a worker that is cut off cannot know that the token still works."""
    backend: Backend = request.app.state.backend
    user, token = await holder(backend, bearer)
    if user.units == ():
        raise HTTPException(403, f"None of your units is in the shard {backend.shard}.")
    own = backend if user.units is None else cast(Backend, LimitedBackend(backend, user.units))
    return Session(own, user, token, backend)


KnownCaller = Annotated[Session, Depends(last_known)]


async def signed_in(caller: KnownCaller) -> Session:
    if not caller.whole.is_current():
        raise HTTPException(
            503,
            "This worker is out of touch with the cluster, so it cannot check your token and "
            "shows no subject. Try another worker's page.",
        )
    return caller


Caller = Annotated[Session, Depends(signed_in)]


async def able_to_act(caller: Caller) -> Session:
    if caller.user.role != "responder":
        raise HTTPException(403, f"A {caller.user.role} may look, but only a responder may act.")
    if fault := caller.backend.health().store_fault:
        raise HTTPException(503, f"Nothing was done: the data folder cannot be written ({fault}).")
    return caller


Responder = Annotated[Session, Depends(able_to_act)]
