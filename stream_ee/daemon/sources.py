"""The sources that the settings ask for. A new kind of source is added here."""

from stream_ee.clinical.profile import Profile
from stream_ee.daemon.settings import Settings
from stream_ee.events.validation import Validator
from stream_ee.formats.hl7.site import Site
from stream_ee.formats.messages.parse import Parser
from stream_ee.sources.broker import Broker
from stream_ee.sources.hl7.source import Hl7Source
from stream_ee.sources.mqtt import MqttSource
from stream_ee.sources.source import Source
from stream_ee.store.census import Census
from stream_ee.store.store import Store


def make_sources(settings: Settings, profile: Profile, store: Store | None = None) -> list[Source]:
    """With no `store` they can be checked, but not run."""
    client_id = store.client_id if store else None
    parser, options = Parser(profile, settings.timezone), settings.read_options
    sources: list[Source] = []
    if settings.broker and not settings.is_clustered:
        broker = Broker.at(settings.broker.get_secret_value(), settings)
        sources.append(MqttSource(broker, settings.prefix, parser, client_id, settings.retention))
    if settings.watch:
        from stream_ee.sources.file import FileSource  # Loads Polars, which takes a while.

        sources.append(FileSource(settings.watch, profile, options))
    if settings.hl7:
        site = Site(
            settings.hl7_units,
            settings.hl7_id_authority,
            settings.hl7_beds,
            settings.pseudonyms,
            settings.same_authority,
            settings.hl7_processing_ids,
        )
        validator = Validator(profile, settings.timezone)
        sources.append(Hl7Source(settings, validator, site, Census(store) if store else None))
    return sources
