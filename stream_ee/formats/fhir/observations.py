"""Reads an Observation's values, or the dose of a MedicationAdministration, as observations."""

from collections.abc import Iterator
from contextlib import suppress

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.codes import Codes
from stream_ee.events import observation as ours
from stream_ee.events.observation import CRITICAL_FLAGS, Code, What
from stream_ee.formats.fhir.document import Item, Links
from stream_ee.formats.fhir.resources import (
    Administration,
    Component,
    Concept,
    Described,
    FhirQuantity,
    NamedReference,
    Observation,
)

_LONGEST = 300


def parts_of(item: Item, links: Links, codes: Codes) -> Iterator[tuple[ours.Observation, bool]]:
    """The Observation and each of its components, with whether it has a value."""
    whole = item.read(Observation)
    specimen = _described(whole.specimen, item, links)
    site = _texts(whole.body_site, whole.method) + _described(whole.device, item, links)
    for part in whole, *whole.component:
        value, unit = _value(part, codes)
        first = part.code.coding[0] if part.code.coding else None
        yield (
            ours.Observation(
                What(_codes(part.code), specimen, site),
                _label(part.code),
                value,
                unit,
                _texts(part.value_codeable_concept),
                any(flag.has(code) for flag in part.interpretation for code in CRITICAL_FLAGS),
                ((first and first.display) or part.code.text)[:60],
            ),
            part.has_value,
        )


def dose_of(item: Item, links: Links, codes: Codes) -> tuple[ours.Observation, ours.Observation]:
    """As an amount, and as a rate."""
    given = item.read(Administration)
    dosage, concepts = given.dosage, [given.medication_codeable_concept]
    names = _described(given.medication_reference, item, links)
    if medication := _target(given.medication_reference, item, links):
        concepts += medication.concepts
    codings = tuple(code for each in concepts if each for code in _codes(each))
    if not (names := names + _texts(concepts[0])):
        text = "the drug is not named. Send its Medication in the same request, or its name"
        raise Refusal("no_code", text)
    what = What(codings, drug=names + _texts(dosage.route))
    label = next((_label(each) for each in concepts if each and each.coding), "?")
    amount = ours.Observation(what, label, *_quantity(dosage.dose, codes))
    rate = _quantity(dosage.rate_quantity, codes)
    if ratio := dosage.rate_ratio:
        (size, unit), (length, per) = (
            _quantity(q, codes) for q in (ratio.numerator, ratio.denominator)
        )
        if isinstance(size, float) and isinstance(length, float) and length > 0:
            rate = size / length, f"{unit}/{per}"
    return amount, amount if rate[0] is None else ours.Observation(what, label, *rate)


def _value(part: Component, codes: Codes) -> tuple[float | str | None, str]:
    if part.value_quantity and part.value_quantity.value is not None:
        return _quantity(part.value_quantity, codes)
    if part.value_boolean is not None:
        return str(part.value_boolean).lower(), ""
    text = part.value_string and part.value_string.strip()[:_LONGEST]
    return text if part.value_integer is None else float(part.value_integer), ""


def _quantity(quantity: FhirQuantity | None, codes: Codes) -> tuple[float | str | None, str]:
    if quantity is None or quantity.value is None:
        return None, ""
    unit = codes.unit(quantity.system, quantity.code, quantity.unit)
    if quantity.system == "http://snomed.info/sct":
        unit = quantity.unit or unit
    number, comparator = float(quantity.value), quantity.comparator
    # The exponent keeps 1.234 from being read as a thousand and more.
    return f"{comparator}{number:.12e}" if comparator else number, unit[:40]


def _codes(concept: Concept) -> tuple[Code, ...]:
    return tuple(Code(each.system, each.code) for each in concept.coding)


def _label(concept: Concept) -> str:
    """Only what looks like a code is quoted, since a refusal is stored."""
    code = concept.coding[0].code if concept.coding else ""
    return code if 0 < len(code) <= 30 and " " not in code and code.isprintable() else "?"


def _texts(*concepts: Concept | None) -> tuple[str, ...]:
    if not any(concepts):
        return ()
    texts = (
        text
        for concept in filter(None, concepts)
        for text in (
            concept.text,
            *(t for each in concept.coding for t in (each.code, each.display)),
        )
    )
    return tuple(text[:_LONGEST] for text in texts if text)[:50]


def _described(reference: NamedReference | None, item: Item, links: Links) -> tuple[str, ...]:
    """What a specimen, a device or a drug is: by its own resource if that came too."""
    if reference is None:
        return ()
    target = _target(reference, item, links)
    texts = (
        (*_texts(*target.concepts), *(each.name for each in target.device_name)) if target else ()
    )
    return tuple(text[:_LONGEST] for text in (*texts, reference.display) if text)


def _target(reference: NamedReference | None, item: Item, links: Links) -> Described | None:
    if reference and (target := links.target(reference.reference, item)):
        with suppress(Refusal):
            return target.read(Described)
    return None
