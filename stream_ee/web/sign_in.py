"""Sign-in with OpenID Connect: the authorization code flow, with PKCE, state and nonce.

The browser goes to `/auth/login`, to the provider, and back to `/auth/callback`. From there it
returns to the page with a ticket, which the page exchanges once for a token. So no token stands
in an address, and no request can choose where the browser is sent.
"""

import secrets
import sqlite3
from typing import Annotated, Any
from urllib.parse import urlsplit

import httpx2
from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request
from fastapi.responses import RedirectResponse, Response
from starlette.middleware.sessions import SessionMiddleware

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import MINUTE
from stream_ee.logs import log
from stream_ee.network import why_it_failed
from stream_ee.store.users import User
from stream_ee.web.access import Bearer, for_this_shard
from stream_ee.web.backend import Backend
from stream_ee.web.provider import Provider

_TICKET_LIFE = MINUTE
_SECONDS_TO_SIGN_IN = 15 * 60
_REFUSALS = {
    "failed": "A sign-in failed",
    "group": "In no listed group",
    "overage": "The provider left out the groups, as there are too many. In Entra ID, send only "
    'the groups assigned to the application, or use app roles with groups_claim = "roles"',
    "remembered": "The provider did not show that it asked who is there. It must honour max_age, "
    "and put auth_time in the ID token",
}
"""What the log says. The page has its own words for each."""


def sign_in_app(backend: Backend, provider: Provider | None, page_url: str) -> FastAPI:
    """What is served under `/auth`."""
    app = FastAPI(openapi_url=None, dependencies=[Depends(for_this_shard)])
    app.state.backend = backend

    @app.get("/provider")
    async def describe() -> dict[str, str] | None:
        return {"label": provider.label, "login": f"{page_url}/auth/login"} if provider else None

    @app.post("/sign-out", status_code=204)
    async def sign_out(bearer: Bearer) -> None:
        if bearer:
            await backend.end_session(bearer.credentials)

    if provider:
        app.include_router(_flow(backend, provider, page_url))
        # This cookie only ties the provider's answer to the browser that asked for it.
        app.add_middleware(
            SessionMiddleware,
            secret_key=secrets.token_hex(),
            session_cookie="stream-ee-sign-in",
            max_age=_SECONDS_TO_SIGN_IN,
            path=f"{urlsplit(page_url).path}/auth",
            https_only=page_url.startswith("https:"),
        )
    return app


def _flow(backend: Backend, provider: Provider, page_url: str) -> APIRouter:
    router, client = APIRouter(), _client(provider)
    tickets: dict[str, User] = {}

    def to_page(fragment: str) -> Response:
        return RedirectResponse(f"{page_url}/#{fragment}", 303)

    def refused(why: str, **details: object) -> Response:
        log.warning(_REFUSALS[why], **details)
        return to_page(f"refused={why}")

    def failed(error: Exception) -> Response:
        unreached = isinstance(error, httpx2.TransportError)
        why = why_it_failed(error) if unreached else f"its answer cannot be used ({error})"
        return refused("failed", reason=f"The identity provider: {why}"[:500])

    @router.get("/login")
    async def login(request: Request) -> Response:
        """The provider must ask who is there, as it may remember a shared computer's last user."""
        request.session["began"] = now()
        try:
            redirect: Response = await client.authorize_redirect(
                request, f"{page_url}/auth/callback", prompt="login", max_age="0"
            )
        except Exception as error:  # A provider can fail in more ways than Authlib names.
            return failed(error)
        return redirect

    @router.get("/callback")
    async def callback(request: Request) -> Response:
        try:
            issuer = {"iss": {"essential": True, "values": _spellings(provider.issuer)}}
            token = await client.authorize_access_token(request, claims_options=issuer)
            claims = dict(token["userinfo"])
            if not provider.has_just_asked(claims, now() - request.session["began"]):
                return refused("remembered", auth_time=claims.get("auth_time"))
            if provider.groups_claim not in claims:
                claims |= await client.userinfo(token=token)
        except Exception as error:
            return failed(error)
        if (user := provider.user(claims, now())) is None:
            why = "overage" if provider.has_left_out_groups(claims) else "group"
            groups = claims.get(provider.groups_claim)
            return refused(why, user=provider.name_of(claims), groups=groups)
        for old in [key for key, each in tickets.items() if each.created < now() - _TICKET_LIFE]:
            del tickets[old]
        tickets[ticket := secrets.token_hex()] = user
        log.info("The provider vouched", user=user.name, sub=claims["sub"], role=user.role)
        return to_page(f"ticket={ticket}")

    @router.post("/token")
    async def token(ticket: Annotated[str, Body(embed=True)]) -> str:
        user = tickets.pop(ticket, None)
        if user is None or user.created < now() - _TICKET_LIFE:
            raise HTTPException(401, "That sign-in is over. Sign in again.")
        try:
            token = await backend.open_session(user)
            if await backend.audit(user.name, "signed in", [None]):
                log.info("Signed in", user=user.name, role=user.role)
                return token
        except InputError as error:
            log.warning("A sign-in was refused", reason=str(error))
            raise HTTPException(403, str(error)) from None
        except sqlite3.OperationalError as error:
            log.warning("A sign-in failed", reason=str(error))
        raise HTTPException(503, "Nobody can sign in: the data folder cannot be written.")

    return router


def _spellings(issuer: str) -> list[str]:
    return [issuer.rstrip("/"), f"{issuer.rstrip('/')}/"]


def _client(provider: Provider) -> Any:
    # Imported here, as it is slow to load and most daemons have no provider.
    from authlib.integrations.starlette_client import OAuth

    return OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret and provider.client_secret.get_secret_value(),
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": provider.scope, "code_challenge_method": "S256", "timeout": 10},
    )
