"""The routes under /fhir. They are an application of their own, as FHIR has its own errors."""

import json
import sqlite3
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import State
from starlette.exceptions import HTTPException
from starlette.routing import Route

from stream_ee.clinical.channel import Refusal
from stream_ee.engine.subject import Subject
from stream_ee.web.access import Caller, Responder, Session, for_this_shard
from stream_ee.web.fhir.capabilities import TAKEN, capability_statement
from stream_ee.web.fhir.outcomes import Json, answer, issue, issue_type, outcome
from stream_ee.web.fhir.risks import id_of, risk_assessment

MOST_BYTES = 8 * 1024**2
LARGEST_PAGE = 500

_PARAMETERS = "subject", "patient", "_count", "_after", "_format", "shard"
_ISSUE_TYPES = {
    400: "invalid", 401: "login", 403: "forbidden", 404: "not-found", 405: "not-supported",
    413: "too-costly", 415: "not-supported", 503: "transient",
}  # fmt: skip


class FhirResponse(JSONResponse):
    media_type = "application/fhir+json"


def fhir_routes(state: State) -> list[Route]:
    """`state` is that of the main application, which signs callers in."""
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        dependencies=[Depends(for_this_shard)],
        # Starlette refuses a large body in plain text, so `_body` does it first.
        max_body_size=2**62,
        exception_handlers={HTTPException: _http_error, Refusal: _unreadable},
    )
    app.state = state
    for path in "/fhir", "/fhir/", *(f"/fhir/{name}" for name in TAKEN):
        app.post(path)(take)
    for name in TAKEN:
        app.put(f"/fhir/{name}/{{id}}")(take)
        app.put(f"/fhir/{name}")(take)
        for path in f"/fhir/{name}", f"/fhir/{name}/{{id}}":
            app.delete(path)(delete)
    app.get("/fhir/metadata")(describe)
    app.get("/fhir/RiskAssessment")(search_risks)
    app.get("/fhir/RiskAssessment/{id}")(read_risks)
    # A mount would answer a post to /fhir itself with a redirect.
    return [Route(path, app) for path in ("/fhir", "/fhir/{rest:path}")]


async def take(caller: Responder, request: Request) -> FhirResponse:
    if "xml" in request.headers.get("content-type", ""):
        raise HTTPException(415, "Send JSON, as application/fhir+json.")
    return await _answer(caller, request, await _body(request))


async def delete(caller: Responder, request: Request) -> FhirResponse:
    url = request.url.path.rpartition("/fhir/")[2]
    url += f"?{request.url.query}" if "id" not in request.path_params else ""
    entry = {"request": {"method": "DELETE", "url": url}}
    bundle = {"resourceType": "Bundle", "type": "history", "entry": [entry]}
    return await _answer(caller, request, json.dumps(bundle).encode())


async def _answer(caller: Session, request: Request, sent: bytes) -> FhirResponse:
    try:
        receipt = await caller.backend.take_fhir(sent, caller.user.name, request.client)
    except sqlite3.OperationalError as error:
        raise HTTPException(503, f"The data folder cannot be written ({error}).") from None
    status, body = answer(receipt)
    return FhirResponse(body, status)


async def describe() -> FhirResponse:
    """A client reads this to learn how to sign in, so it needs no token."""
    return FhirResponse(capability_statement())


async def search_risks(caller: Caller, request: Request) -> FhirResponse:
    query, subjects = request.query_params, _visible(caller)
    # To pass over a filter would be to answer with other patients' risks.
    if not query.keys() <= set(_PARAMETERS):
        raise HTTPException(400, "Search by subject or patient, such as subject=Patient/1042.")
    for given in (*query.getlist("subject"), *query.getlist("patient")):
        names = {each.rpartition("Patient/")[2] for each in (given, *given.split(","))}
        subjects = [each for each in subjects if each.name in names]
    count = query.get("_count", str(LARGEST_PAGE))
    if not (count.isdecimal() and len(count) < 10):
        raise HTTPException(400, "_count must be a whole number.")
    size = min(int(count), LARGEST_PAGE)
    rest = [each for each in subjects if each.name > query.get("_after", "")]
    base = f"{request.base_url}fhir/RiskAssessment"
    links = [{"relation": "self", "url": str(request.url)}]
    if 0 < size < len(rest):
        kept = [pair for pair in query.multi_items() if pair[0] != "_after"]
        following = urlencode([*kept, ("_after", rest[size - 1].name)])
        links.append({"relation": "next", "url": f"{base}?{following}"})
    await caller.audit("viewed", (each.name for each in rest[:size]))
    entries = [
        {
            "fullUrl": f"{base}/{id_of(each.name)}",
            "resource": risk_assessment(caller.backend, each, caller.hidden),
            "search": {"mode": "match"},
        }
        for each in rest[:size]
    ]
    found: Json = {"resourceType": "Bundle", "type": "searchset", "total": len(subjects)}
    return FhirResponse(found | {"link": links} | ({"entry": entries} if entries else {}))


async def read_risks(caller: Caller, id: str) -> FhirResponse:
    for subject in _visible(caller):
        if id_of(subject.name) == id:
            await caller.audit("viewed", [subject.name])
            return FhirResponse(risk_assessment(caller.backend, subject, caller.hidden))
    raise HTTPException(404, "There is no such RiskAssessment. Its stay may be over.")


def _visible(caller: Session) -> list[Subject]:
    if set(caller.hidden) >= set(caller.backend.pipeline.profile.labels):
        return []
    return sorted(caller.backend.subjects(), key=lambda subject: subject.name)


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise HTTPException(413, f"A request may have {MOST_BYTES >> 20} MB. Split the bundle.")
    return bytes(body)


async def _http_error(_: Request, error: HTTPException) -> FhirResponse:
    fault = issue("error", _ISSUE_TYPES.get(error.status_code, "processing"), error.detail)
    return FhirResponse(outcome(fault), error.status_code, error.headers)


async def _unreadable(_: Request, refusal: Refusal) -> FhirResponse:
    fault = issue("error", issue_type(refusal.code), refusal.text)
    return FhirResponse(outcome(fault), 413 if refusal.code == "too_large" else 400)
