"""The daemon's settings: options first, then `STREAM_EE_*`, then the TOML file."""

import re
import socket
import tomllib
from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import EnvSettingsSource, NoDecode, SettingsError

from stream_ee.clinical.condition import TECHNICAL, Condition
from stream_ee.clinical.errors import InputError, explain
from stream_ee.clinical.profile import load_profile, shipped_table
from stream_ee.clinical.time import DAY, MINUTE, SECOND, Millis
from stream_ee.engine.engine import Timing
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.formats.mapping import ReadOptions
from stream_ee.notify.destination import TIMEOUT, Destination, Timeout
from stream_ee.sources.broker import BrokerSettings, secret
from stream_ee.sources.hl7.settings import Hl7Settings, comma_separated
from stream_ee.web.provider import Provider, is_private

_Positive = Annotated[float, Field(gt=0, le=1e6)]
_words = BeforeValidator(lambda value: value.split() if isinstance(value, str) else value)

_TABLES_OF_NAMES = "hl7_beds", "same_authority"
"""Their keys are a site's own names, and not settings."""
_PATHS = {
    "model",
    "data_dir",
    "watch",
    "mapping",
    "broker_ca",
    "broker_cert",
    "broker_key",
    "hl7_cert",
    "hl7_key",
    "hl7_client_ca",
}


def host_and_port(http: str) -> str:
    """The address as HOST:PORT. With no host, it is 127.0.0.1."""
    found = re.fullmatch(r"(?:http://)?(?:([\w.-]*|\[[\da-fA-F:]+\]):)?([0-9]{1,5})/?", http)
    if not found or int(found[2]) >= 2**16:
        raise InputError("The HTTP address must be HOST:PORT, such as 127.0.0.1:8750.")
    return f"{found[1] or '127.0.0.1'}:{found[2]}"


def _page_address(text: str) -> str:
    url = AnyHttpUrl(text)
    if url.username or url.query is not None or url.fragment is not None:
        raise ValueError("must be the ward page's address alone, as https://ward.example.org")
    return str(url).rstrip("/")


class Settings(Hl7Settings, BrokerSettings):
    profile: str
    model: Path | None = None
    data_dir: Path = Path("stream-ee-data")
    broker: SecretStr | None = None
    timezone: str | None = None
    pseudonym_key: SecretStr | None = None
    pseudonym_key_file: FilePath | None = None
    fhir_units: Annotated[tuple[str, ...], NoDecode, comma_separated] = ()
    watch: Path | None = None
    mapping: Path | None = None
    time_unit: str | None = None
    http: Annotated[str, AfterValidator(host_and_port)] = "127.0.0.1:8750"
    public_url: Annotated[str, AfterValidator(_page_address)] | None = None
    oidc: Provider | None = None

    webhook: Annotated[tuple[SecretStr, ...], NoDecode, _words] = ()
    destination: tuple[Destination, ...] = ()
    webhook_timeout_seconds: Timeout = TIMEOUT
    webhook_secret: SecretStr | None = None
    webhook_secret_file: FilePath | None = None
    shadow: Annotated[tuple[Condition, ...], NoDecode, _words] = ()
    page_deterioration: bool = False

    escalate_after_minutes: _Positive = 15
    expected_interval_minutes: _Positive | None = None
    broker_grace_seconds: _Positive = 10
    heartbeat_url: SecretStr | None = None
    heartbeat_seconds: _Positive = 60
    retention_days: _Positive | None = None
    worker_name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    partitions: Annotated[int, Field(ge=1, le=256)] | None = None
    shards: Annotated[tuple[str, ...], NoDecode, _words] = ()
    checkpoint_hours: _Positive = 24
    log_format: Literal["auto", "json", "text"] = "auto"

    @field_validator("heartbeat_url")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            AnyHttpUrl(url.get_secret_value())
        return url

    @field_validator("webhook")
    @classmethod
    def _are_urls(cls, urls: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        return tuple(dict.fromkeys(SecretStr(Destination(url=url).address) for url in urls))

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if len(set(names)) < len(names):
            raise ValueError("Two destinations have the same name or URL. Give each its own name.")
        return self

    @model_validator(mode="after")
    def _sign_in_privately(self) -> Self:
        if self.oidc and not is_private(self.page_url(0)):
            raise ValueError(
                "oidc needs public_url: the https:// address at which people open the ward page"
            )
        return self

    @model_validator(mode="after")
    def _shards_are_apart(self) -> Self:
        if self.shards and not self.is_clustered:
            raise ValueError("shards are clusters, so broker must name NATS servers")
        if self.shards and self.prefix not in self.shards:
            raise ValueError(f"shards must name this one too, by its prefix {self.prefix!r}")
        for one, other in permutations(self.shards, 2):
            if f"{one}/".startswith(f"{other}/"):
                raise ValueError(f"shards: {other!r} would take the readings of {one!r}")
        return self

    @model_validator(mode="after")
    def _conditions_exist(self) -> Self:
        named: list[tuple[str, str, Collection[str]]] = [
            ("shadow", name, ()) for name in self.shadow
        ]
        named += [
            ("conditions", c, TECHNICAL) for d in self.destination for c in d.conditions or ()
        ]
        for setting, name, others in named:
            if name not in (choices := [*self._clinical, *others]):
                raise ValueError(f"{setting}: {name[:60]!r} is none of {', '.join(choices)}")
        return self

    @model_validator(mode="after")
    def _keep_a_silent_trial_silent(self) -> Self:
        """Whoever puts the shipped models in shadow expects no clinical page at all."""
        if self.page_deterioration and "deterioration" in self.shadow:
            raise ValueError("deterioration is in shadow, so page_deterioration cannot be set too")
        if self.shadow:
            rated = set(self._clinical) - {"deterioration"}
            models = rated.intersection(shipped_table("conditions")) or rated
            is_trial = models <= set(self.shadow) and not self.page_deterioration
            self.shadow = tuple(name for name in self._clinical if is_trial or name in self.shadow)
        return self

    @cached_property
    def _clinical(self) -> tuple[Condition, ...]:
        return tuple(load_profile(self.profile).labels)

    def warnings(self) -> list[str]:
        """The clinical conditions that will page nobody, and why."""
        warnings = []
        if self.shadow:
            warnings.append(f"In shadow mode, and not notified: {', '.join(self.shadow)}.")
        if "deterioration" in self.shadow and self.shadow == self._clinical:
            warnings.append(
                "With the shipped models in shadow, every condition is. To be paged for "
                "deterioration and for any other that you have not named, use --page-deterioration."
            )
        pagers = [each for each in self.destinations if "page" in each.tiers]
        untaken = [
            name
            for name in self._clinical
            if name not in self.shadow and not any(each.takes(name) for each in pagers)
        ]
        if self.destinations and untaken:
            warnings.append(
                f"No destination takes {' or '.join(untaken)}, so those alerts show only on the "
                "ward page. To be paged, name them in a destination's conditions."
            )
        return warnings

    @property
    def is_clustered(self) -> bool:
        url = self.broker.get_secret_value() if self.broker else ""
        return url.strip().lower().startswith(("nats://", "tls://"))

    @property
    def signing_secret(self) -> str | None:
        return secret(self.webhook_secret, self.webhook_secret_file)

    @cached_property
    def pseudonyms(self) -> Pseudonyms:
        return Pseudonyms(secret(self.pseudonym_key, self.pseudonym_key_file))

    @cached_property
    def destinations(self) -> list[Destination]:
        seconds = self.webhook_timeout_seconds
        plain = (Destination(url=url, timeout_seconds=seconds) for url in self.webhook)
        return [*plain, *self.destination]

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.http.rpartition(":")
        return host.strip("[]"), int(port)

    def page_url(self, port: int) -> str:
        """Where people open the ward page, which is being served on `port`."""
        host = self.http.rpartition(":")[0]
        everywhere = host in ("0.0.0.0", "[::]")
        return self.public_url or f"http://{socket.gethostname() if everywhere else host}:{port}"

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions.checked(self.time_unit, self.timezone, self.mapping)

    @property
    def retention(self) -> Millis | None:
        return None if self.retention_days is None else round(self.retention_days * DAY)

    @property
    def timing(self) -> Timing:
        interval = self.expected_interval_minutes
        return Timing(
            round(self.escalate_after_minutes * MINUTE),
            round(self.broker_grace_seconds * SECOND),
            round(interval * MINUTE) if interval else None,
        )


def load_settings(config: Path | None, options: Mapping[str, Any]) -> Settings:
    """`options` are the command line's, with None for those that were not given."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        values = (_read(config) if config else {}) | EnvSettingsSource(Settings)() | given
        if "profile" not in values:
            raise InputError("Say what is monitored: --profile human, swine, animal or a file.")
        return Settings(**values)
    except SettingsError as error:
        raise InputError(str(error)) from None
    except ValidationError as error:
        raise InputError(f"A setting is wrong. {explain(error)}") from None


def _read(config: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(config.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{config} is not valid TOML: {error}") from None
    return _with_full_paths(values, config.parent)


def _with_full_paths(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make each path relative to the file, so that it does not depend on where `run` starts."""
    resolved: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if isinstance(value, list):
            value = [
                _with_full_paths(item, folder) if isinstance(item, dict) else item for item in value
            ]
        elif isinstance(value, dict) and key not in _TABLES_OF_NAMES:
            value = _with_full_paths(value, folder)
        elif isinstance(value, str) and (
            key in _PATHS or key.endswith("_file") or (key == "profile" and value.endswith(".toml"))
        ):
            path = folder / Path(value).expanduser()
            is_shipped = key == "mapping" and value.isalpha() and not path.exists()
            value = value if is_shipped else str(path)
        resolved[key] = value
    return resolved
