"""Puts together everything that is served over HTTP."""

import sqlite3
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from stream_ee.clinical.errors import InputError, plain_faults
from stream_ee.web.access import for_this_shard, last_known
from stream_ee.web.api import actions, alerts, answers, audit, handover, shards, stay, system, ward
from stream_ee.web.backend import Backend
from stream_ee.web.fhir.app import fhir_routes
from stream_ee.web.health import health_routes
from stream_ee.web.issued import IssuedCache
from stream_ee.web.namesakes import DischargedNamesakeError
from stream_ee.web.protection import BrowserProtection
from stream_ee.web.provider import Provider
from stream_ee.web.questions import UnconfirmedError
from stream_ee.web.sign_in import sign_in_app
from stream_ee.web.tile_cache import TileCache
from stream_ee.web.work_queues import WorkQueues

MOST_BODY_BYTES = 64 * 1024

_PAGE = Path(__file__).with_name("page")


class ErrorView(BaseModel):
    detail: str
    questions: list[str] = Field([], description="Send these as `confirmed` to go ahead.")
    may_return: bool = Field(False, description="If it is the same subject, send `returning`.")


def create_app(backend: Backend, page_url: str = "", provider: Provider | None = None) -> FastAPI:
    """`page_url` is where people open the page. A `provider` sends them back there."""
    app = FastAPI(
        title="stream-ee",
        version=version("stream-ee"),
        summary="Streaming bedside monitoring for research. Not a medical device.",
        docs_url=None,
        redoc_url=None,
        max_body_size=MOST_BODY_BYTES,
        dependencies=[Depends(for_this_shard)],
        exception_handlers={
            InputError: _refused,
            RequestValidationError: _malformed,
            UnconfirmedError: _unconfirmed,
            DischargedNamesakeError: _may_return,
            sqlite3.OperationalError: _unavailable,
        },
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend, app.state.closing = backend, False
    app.state.tile_caches = {hidden: TileCache(backend, hidden) for hidden in {(), backend.shadow}}
    app.state.queues, app.state.issued = WorkQueues(), IssuedCache()
    app.add_middleware(BrowserProtection)

    errors: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": ErrorView, "description": "Refused."}
    }
    api = APIRouter(prefix="/api", dependencies=[Depends(last_known)], responses=errors)
    for routes in (ward, handover, stay, alerts, answers, actions, system, audit):
        api.include_router(routes.router)
    app.include_router(api)
    app.include_router(shards.router, prefix="/api", responses=errors)
    app.include_router(health_routes(backend))
    app.router.routes += fhir_routes(app.state)

    async def index(_: Request) -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    # A plain route has no dependencies. The page takes any `shard`, and gives it to the API.
    app.add_route("/", index, include_in_schema=False)
    app.mount("/auth", sign_in_app(backend, provider, page_url))
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


async def _refused(_: Request, error: InputError) -> JSONResponse:
    return _unprocessable(str(error))


async def _unconfirmed(_: Request, error: UnconfirmedError) -> JSONResponse:
    return JSONResponse({"detail": "\n".join(error.questions), "questions": error.questions}, 409)


async def _may_return(_: Request, error: DischargedNamesakeError) -> JSONResponse:
    return JSONResponse({"detail": str(error), "may_return": True}, 409)


async def _unavailable(_: Request, error: sqlite3.OperationalError) -> JSONResponse:
    text = f"The data folder cannot be used just now ({error}). Try again, or see the daemon's log."
    return JSONResponse({"detail": text}, 503)


async def _malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    faults = [fault | {"loc": _field_of(fault["loc"])} for fault in error.errors()[:10]]
    return _unprocessable("\n".join(f"{line.rstrip('.')}." for line in plain_faults(faults)))


def _field_of(location: tuple[str | int, ...]) -> tuple[str | int, ...]:
    """FastAPI begins with the part of the request, and for bad JSON goes on with a position."""
    field = location[1:]
    return field if field and isinstance(field[0], str) else ("The request's body",)


def _unprocessable(text: str) -> JSONResponse:
    return JSONResponse({"detail": text.encode(errors="replace").decode()}, 422)
