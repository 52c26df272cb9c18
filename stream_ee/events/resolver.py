"""Decides which channel a value belongs to, for every format, live and from files.

>>> from stream_ee.clinical.profile import load_profile
>>> from stream_ee.events.observation import Code
>>> resolver = Resolver(load_profile("human"))
>>> resolver.qualified(Named("ph"), specimen=("Blood, venous",))
Named(name='ph', rank=0)
>>> resolver.resolve(Observation(What((Code("LN", "9269-2"),)), "GCS", "3T"))[0][:3]
('gcs', 1, 3.0)
"""

import re
from functools import lru_cache

from stream_ee.clinical.channel import Channel, Refusal
from stream_ee.clinical.codes import Codes
from stream_ee.clinical.profile import Named, Profile, blood_tests
from stream_ee.clinical.rivals import PRESSURES
from stream_ee.clinical.terms import BLOOD_TESTS, CodeMeaning, Origin
from stream_ee.clinical.units import unit_key
from stream_ee.events.observation import ChannelValue, Observation, What
from stream_ee.events.values import NOTHING, channel_for, read_quantity, with_signs

_NUMBER_AND_UNIT = re.compile(r"([<>≤≥= +\-]*[0-9.,]{1,30}(?:[eE][+-]?[0-9]+)?) *(.{0,40})")
_INTUBATED = re.compile(r"(\d\d?)[ -]?\(?(?:TP?|NT|ETT?)\)?", re.IGNORECASE)
_COMA_PARTS = re.compile(r"E ?([1-4])\W*V ?([1-5]|T|NT|ETT?)\W*M ?([1-6])", re.IGNORECASE)


class Resolver:
    """A fault raises a `Refusal`. It never quotes a sender's free text, which may name a person."""

    def __init__(self, profile: Profile) -> None:
        self.profile, self.codes = profile, Codes(profile)
        # A feed repeats a few codes and words without end.
        self._meaning = lru_cache(4096)(self._find_meaning)
        self._origins = lru_cache(1024)(self._find_origins)
        self._as_it_stands = lru_cache(1024)(self._find_plain_range)
        self._word = lru_cache(1024)(self._find_word)

    def channel(self, what: What) -> Named:
        return self._meant(what)[0]

    def resolve(self, observation: Observation) -> list[ChannelValue]:
        """Its value, and any other that it implies."""
        named, usual_unit = self._meant(observation.what)
        given, unit = observation.value, observation.unit or usual_unit
        channel = self.profile.channels[named.name]
        if observation.what.drug is not None:
            return [self._dose(named, given, observation.unit)]
        if isinstance(given, float):
            return [self.value(named, given, unit)]
        if word := self._word(named.name, (*observation.answer, given or "")):
            return [self.value(named, word)]
        if given is None:
            raise _refusal("not_a_number", named.name, "is not given as one number")
        if len(parts := self.parts(named, given)) > 1:
            return [self.value(*part) for part in parts]
        number = _NUMBER_AND_UNIT.fullmatch(text := with_signs(parts[0][1]))
        if not number or (len(number[2]) > 2 and not self._takes(named.name, channel, number[2])):
            raise _refusal("not_a_number", named.name, "is text, not a number")
        return [self.value(named, text, unit)]

    def value(self, named: Named, given: object, unit: str | None = None) -> ChannelValue:
        least, greatest = self._as_it_stands(named.name, unit)
        if type(given) is float and least <= given <= greatest:
            return ChannelValue(named.name, named.rank, given)
        name = channel_for(self.profile, named.name, given, unit)
        try:
            number, bound = read_quantity(self.profile.channels[name], given, unit or None)
        except Refusal as refusal:
            raise _refusal(refusal.code, name, refusal.text) from None
        return ChannelValue(name, named.rank, number, bound)

    def qualified(
        self, named: Named, specimen: tuple[str, ...] = (), site: tuple[str, ...] = ()
    ) -> Named:
        """The channel and rank of a value that came under a name, given where it is from.

        A name such as pH says nothing of the specimen, so an unknown specimen is refused.
        """
        # Text with a digit in it is the sample's number.
        stated = [t for t in specimen if t.casefold() not in NOTHING and not re.search(r"\d", t)]
        if stated and named.name in blood_tests() and not self._origins(specimen):
            text = "is of a specimen that is not known. A profile's origins can add it"
            raise _refusal("unknown_specimen", named.name, text)
        return self._from(named, self._stated(named.name, specimen, site))

    def parts(self, named: Named, text: str) -> list[tuple[Named, str]]:
        """A value as its channel reads it. A coma scale of `3T` also says that there is a tube."""
        if word := self._word(named.name, (text,)):
            return [(named, word)]
        if named.name != "gcs":
            return [(named, text)]
        tube = Named("ventilation", 0), "yes"
        if found := _INTUBATED.fullmatch(text.strip()):
            return [(named, found[1]), tube]
        if found := _COMA_PARTS.fullmatch(text.strip()):
            total = sum(int(part) if part.isdigit() else 1 for part in found.groups())
            return [(named, str(total)), *([] if found[2].isdigit() else [tube])]
        return [(named, text.removesuffix("/15"))]

    def stop(self, dose: ChannelValue) -> list[ChannelValue]:
        """What the end of a dose says: an infusion's rate is 0, unless another begins just then."""
        return [dose._replace(number=0.0, rank=0)] if self.is_infusion(dose.channel) else []

    def is_infusion(self, drug: str) -> bool:
        channel = self.profile.channels[drug]
        return channel.kind == "state" and not channel.words

    def _takes(self, name: str, channel: Channel, unit: str) -> bool:
        return channel.knows(unit) or self.profile.for_unit(name, unit) != name

    def _dose(self, named: Named, given: float | str | None, unit: str) -> ChannelValue:
        """A dose is a yes for an antibiotic, a volume for a fluid, and a rate for an infusion."""
        channel = self.profile.channels[named.name]
        if channel.words:
            return self.value(named, 1.0)
        if given == 0:
            return self.value(named, 0.0)
        if not (isinstance(given, float) and unit and self._takes(named.name, channel, unit)):
            text = f"is given in {unit[:40]!r}" if unit else "is given with no amount or no unit"
            raise _refusal("unknown_unit", named.name, f"{text}. Send it in {channel.unit}")
        return self.value(named, given, unit)

    def _meant(self, what: What) -> tuple[Named, str]:
        if isinstance(meant := self._meaning(what), Refusal):
            raise Refusal(meant.code, meant.text, meant.channel)
        return meant

    def _find_meaning(self, what: What) -> tuple[Named, str] | Refusal:
        """The channel, and the unit of a value that states none."""
        meanings = [found for code in what.codes if (found := self.codes.meaning(*code))]
        if not meanings and any(self.codes.is_ignored(*code) for code in what.codes):
            return Refusal("ignored", "is ignored by the profile")
        if what.drug is not None:
            return self._drug(meanings, what.drug)
        if not meanings:
            return Refusal("unknown_channel", "stands for no channel. A profile's codes can add it")
        # A general code often stands beside a particular one, as "systolic" beside "pulmonary".
        meant = min(meanings, key=lambda each: (each.channel in PRESSURES, not each.second_best))
        coded = {each.origin for each in meanings if each.channel == meant.channel}
        stated = self._stated(meant.channel, what.specimen, what.site)
        origins = [pair for pair in self.profile.all_origins if pair[0] in coded or pair in stated]
        try:
            return self._from(Named(meant.channel, int(not meant.second_best)), origins), meant.unit
        except Refusal as refusal:
            return refusal

    def _drug(
        self, meanings: list[CodeMeaning], texts: tuple[str, ...]
    ) -> tuple[Named, str] | Refusal:
        drugs = self.profile.all_drugs
        by_name = (name for name, terms in drugs if terms.match(texts))
        coded = (m.channel for m in meanings if self.profile.channels[m.channel].treatment)
        for name in (*coded, *by_name):
            if not any(terms.excludes(texts) for own, terms in drugs if own == name):
                return Named(name), ""
        return Refusal("other_drug", "is no drug that the profile follows")

    def _stated(
        self, name: str, specimen: tuple[str, ...], site: tuple[str, ...]
    ) -> list[tuple[str, Origin]]:
        """A pressure that is sent with a sample's results was not measured in the sample."""
        return self._origins(site if name in PRESSURES else specimen + site)

    def _from(self, named: Named, origins: list[tuple[str, Origin]]) -> Named:
        """The first origin that names the channel decides."""
        name = named.name
        for label, origin in origins:
            if origin.instead.get(name) in self.profile.channels:
                return Named(origin.instead[name], named.rank)
            for key in (name, BLOOD_TESTS) if name in blood_tests() else (name,):
                if key in origin.not_for:
                    code = "other_specimen" if name in blood_tests() else "other_site"
                    raise _refusal(code, name, f"from {label} is not used")
                if key in origin.second_best or key in origin.best:
                    return Named(name, int(key in origin.best))
        return named

    def _find_plain_range(self, name: str, unit: str | None) -> tuple[float, float]:
        """The numbers that need no converting and no second look, as nearly all do."""
        channel = self.profile.channels[name]
        return (
            channel.as_it_stands if not unit or unit_key(unit) == unit_key(channel.unit) else (1, 0)
        )

    def _find_origins(self, texts: tuple[str, ...]) -> list[tuple[str, Origin]]:
        return [pair for pair in self.profile.all_origins if pair[1].match(texts)] if texts else []

    def _find_word(self, channel: str, texts: tuple[str, ...]) -> str | None:
        if not (words := self.profile.channels[channel].words):
            return None
        written = [text.strip().casefold() for text in texts]
        answers = self.profile.all_answers.get(channel, ())
        own = (word for word in words if word.casefold() in written)
        return next(own, None) or next((w for w, terms in answers if terms.match(texts)), None)


def _refusal(code: str, channel: str, text: str) -> Refusal:
    return Refusal(code, f"{channel} {text}", channel)
