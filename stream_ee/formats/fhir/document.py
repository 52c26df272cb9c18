"""Takes resources out of JSON and out of bundles, and finds what a reference points to."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl

from pydantic import ValidationError
from pydantic_core import from_json

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.errors import json_fault, plain_faults
from stream_ee.formats.fhir.resources import Resource

DEEPEST_BUNDLE = 4
REFERRED_TO = "Patient", "Encounter", "Location", "Specimen", "Device", "Medication"
_MOST_CONTAINED = 100
_SEARCHES = {"_id"}, {"identifier"}, {"patient", "code", "date"}

R = TypeVar("R", bound=Resource)


@dataclass(slots=True, eq=False)
class Item:
    """One resource, as it was sent."""

    position: int
    """Its entry in the outermost bundle, from 0, or its line in a bulk file."""
    json: dict[str, Any]
    url: str = ""
    """The `fullUrl` that its bundle gives it."""
    method: str = ""
    bundle: object = None
    """The same for all the items of one outermost bundle, and None outside a bundle."""
    fault: str = ""
    """Why a delete cannot be carried out."""
    _read: dict[type, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return _text(self.json, "resourceType")

    def read(self, model: type[R]) -> R:
        """It is read once, however many resources refer to it."""
        if model not in self._read:
            self._read[model] = self._checked(model)
        if isinstance(read := self._read[model], str):
            raise Refusal("bad_resource", read)
        return cast(R, read)

    def _checked(self, model: type[R]) -> R | str:
        """The resource, or why it cannot be used. That names the field, but never quotes it."""
        try:
            resource = model.model_validate(self.json)
        except ValidationError as error:
            fault = error.errors()[0]
            return plain_faults([{**fault, "loc": (self.kind, *fault["loc"])}])[0]
        if resource.modifier_extension:
            return f"the {self.kind} has a modifierExtension, which may change its meaning"
        return resource


def parse(content: bytes) -> dict[str, Any]:
    """The parser itself refuses nesting deeper than 200."""
    try:
        json = from_json(content.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise Refusal("bad_json", f"this is not JSON in UTF-8: {json_fault(error)}") from None
    if not isinstance(json, dict) or not _text(json, "resourceType"):
        raise Refusal("bad_json", "this is not a FHIR resource, as it has no resourceType")
    return json


def items_of(json: dict[str, Any], file: str = "", line: int | None = None) -> Iterator[Item]:
    """The resource itself or, for a bundle, all the resources in it."""
    if json["resourceType"] != "Bundle":
        yield Item(line or 0, json)
        return
    for position, entry in enumerate(entries_of(json)):
        for item in _unpack(entry, position if line is None else line, 1):
            item.bundle = file, line
            yield item


def entries_of(bundle: dict[str, Any]) -> list[Any]:
    entries = bundle.get("entry", [])
    if not isinstance(entries, list):
        raise Refusal("bad_json", "Bundle.entry must be a list")
    return entries


def _unpack(entry: object, position: int, depth: int) -> Iterator[Item]:
    if not isinstance(entry, dict):
        raise Refusal("bad_json", "each entry of a bundle must be an object")
    request, resource = entry.get("request"), entry.get("resource")
    method = _text(request, "method").upper()
    if not isinstance(resource, dict):
        resource = {}
    if method == "DELETE":
        yield _deletion(position, _text(request, "url"))
    elif resource.get("resourceType") != "Bundle":
        yield Item(position, resource, _text(entry, "fullUrl"), method)
    elif depth == DEEPEST_BUNDLE:
        raise Refusal("too_deep", f"bundles may be nested {DEEPEST_BUNDLE} deep at most")
    else:
        for inner in entries_of(resource):
            yield from _unpack(inner, position, depth + 1)


def _deletion(position: int, url: str) -> Item:
    """The resource that a delete names, by its id or by a search, as entered in error."""
    path, is_search, query = url.partition("?")
    kind, id = (path.rpartition("/")[2], "") if is_search else type_and_id(path)
    pairs = parse_qsl(query.replace("+", "%2B"))
    search = {"patient" if key == "subject" else key: value for key, value in pairs}
    json: dict[str, Any] = {"resourceType": kind, "status": "entered-in-error"}
    json["id"] = search.get("_id", id)
    if token := search.get("identifier"):
        json["identifier"] = [
            dict(zip(("system", "value"), token.rpartition("|")[::2], strict=True))
        ]
    if token := search.get("code"):
        json["code"] = {
            "coding": [dict(zip(("system", "code"), token.rpartition("|")[::2], strict=True))]
        }
        json["effectiveDateTime"] = search.get("date", "").removeprefix("eq")
    if patient := search.get("patient"):
        json["subject"] = {"reference": patient if "/" in patient else f"Patient/{patient}"}
    is_known = any(search.keys() in (each, each | {"patient"}) for each in _SEARCHES)
    if is_search and not (is_known and len(search) == len(pairs) and "," not in query):
        fault = (
            "a conditional delete must search by _id, by identifier, or by patient, code and date"
        )
        return Item(position, json, method="DELETE", fault=fault)
    return Item(position, json, "" if is_search else path, "DELETE")


class Links:
    """The references among resources that came together: in one request, or in bulk files.

    Two bundles may use the same ids, so a resource's own bundle is searched first.
    """

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._targets: dict[tuple[object, str], Item] = {}
        self._parents: dict[tuple[object, str], Item] = {}
        for item in items:
            self.add(item)

    def add(self, item: Item) -> None:
        """Of Observations only the panels are kept, as a bulk export may have millions."""
        if item.kind in REFERRED_TO and item.method != "DELETE":
            for address in (*_addresses(item), *_full(item.url)):
                self._targets[item.bundle, address] = self._targets[None, address] = item
        elif item.kind in ("Observation", "DiagnosticReport"):
            members = item.json.get("hasMember") or item.json.get("result")
            for member in members if isinstance(members, list) else ():
                self._parents[item.bundle, _local(_text(member, "reference"))] = item

    def target(self, reference: str, source: Item) -> Item | None:
        """`#name` points to a resource that is contained in the source."""
        if not reference.startswith("#"):
            server, local = server_for(reference, source), _local(reference)
            keys = product((source.bundle, None), (f"{server}/{local}", local))
            targets = filter(None, map(self._targets.get, keys))
            return next(
                (t for t in targets if not server or server_of(t.url) in ("", server)), None
            )
        contained = source.json.get("contained")
        for each in contained[:_MOST_CONTAINED] if isinstance(contained, list) else ():
            if isinstance(each, dict) and each.get("id") == reference[1:]:
                # This id means nothing outside the source.
                return Item(source.position, each | {"id": ""})
        return None

    def parent(self, item: Item) -> Item | None:
        """The panel or report that lists this Observation."""
        keys = ((item.bundle, address) for address in _addresses(item))
        return next(filter(None, map(self._parents.get, keys)), None)


def type_and_id(reference: str) -> tuple[str, str]:
    """
    >>> type_and_id("https://example.org/r4/Patient/1042/_history/2")
    ('Patient', '1042')
    """
    kind, _, id = _local(reference).partition("/")
    return kind, id


def server_of(reference: str) -> str:
    """
    >>> server_of("https://example.org/r4/Patient/1042/_history/2"), server_of("Patient/1042")
    ('example.org/r4', '')
    """
    if not reference.startswith(("http://", "https://")):
        return ""
    return "/".join(reference.partition("/_history/")[0].split("/")[2:-2])


def server_for(reference: str, source: Item) -> str:
    """A reference that names no server is to that of the resource that holds it."""
    return server_of(reference) if ":" in reference else server_of(source.url)


def _full(reference: str) -> list[str]:
    """Two servers may use one id."""
    return [f"{server}/{_local(reference)}"] if (server := server_of(reference)) else []


def _local(reference: str) -> str:
    return "/".join(reference.partition("/_history/")[0].split("/")[-2:])


def _addresses(item: Item) -> list[str]:
    id = _text(item.json, "id")
    addresses = [f"{item.kind}/{id}", f"urn:uuid:{id}"] if id else []
    return [_local(item.url), *addresses] if item.url else addresses


def _text(json: object, key: str) -> str:
    value = json.get(key) if isinstance(json, dict) else None
    return value if isinstance(value, str) else ""
