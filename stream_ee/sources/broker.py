"""Where the MQTT broker is, and how to prove who we are to it."""

import ssl
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from stream_ee.clinical.errors import InputError, explain

_PORTS = {"mqtt": 1883, "mqtts": 8883}


def secret(value: SecretStr | None, file: Path | None) -> str | None:
    """A secret that was given either as it is or in a file."""
    if file:
        return file.read_text(encoding="utf-8").strip()
    return value.get_secret_value() if value else None


class BrokerSettings(BaseSettings):
    """Read from `STREAM_EE_*`, for the daemon and `replay` alike."""

    model_config = SettingsConfigDict(
        env_prefix="STREAM_EE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    broker_username: str | None = None
    broker_password: SecretStr | None = None
    broker_password_file: FilePath | None = None
    broker_ca: FilePath | None = None
    broker_cert: FilePath | None = None
    broker_key: FilePath | None = None
    prefix: str = "stream-ee"

    @field_validator("prefix")
    @classmethod
    def _is_a_plain_topic(cls, prefix: str) -> str:
        if not prefix.strip("/") or prefix.startswith("$") or set(prefix) & set("+#\0"):
            raise ValueError("must be a plain topic, with no +, # or leading $")
        return prefix.rstrip("/")

    def credentials(self, url: SplitResult) -> tuple[str | None, str | None]:
        """The user name and the password. Those in the broker's URL come first."""
        return (
            unquote(url.username or "") or self.broker_username,
            unquote(url.password or "") or secret(self.broker_password, self.broker_password_file),
        )

    def tls(self) -> ssl.SSLContext:
        """Always verifies the broker's certificate and name."""
        try:
            context = ssl.create_default_context(cafile=self.broker_ca)
            if self.broker_cert:
                context.load_cert_chain(self.broker_cert, self.broker_key)
        except ssl.SSLError as error:
            raise InputError(
                f"broker_ca, broker_cert or broker_key is not a usable PEM file: {error.reason}"
            ) from None
        return context


class Broker(NamedTuple):
    host: str
    port: int
    username: str | None = None
    password: str | None = None
    tls: ssl.SSLContext | None = None

    @classmethod
    def at(cls, url: str, settings: BrokerSettings | None = None) -> Self:
        """The broker at `mqtt://HOST:PORT` or `mqtts://HOST:PORT`."""
        try:
            settings = settings or BrokerSettings()
        except ValidationError as error:
            raise InputError(explain(error)) from None
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            host, port = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host or parts.scheme not in _PORTS:
            raise InputError("The broker's URL must be mqtt://HOST:PORT or mqtts://HOST:PORT.")
        if parts.scheme == "mqtt" and (settings.broker_ca or settings.broker_cert):
            raise InputError("Certificates are set, but mqtt:// is not encrypted. Use mqtts://.")
        return cls(
            host,
            port or _PORTS[parts.scheme],
            *settings.credentials(parts),
            settings.tls() if parts.scheme == "mqtts" else None,
        )

    def __repr__(self) -> str:
        """Leaves out the password, so that a broker can be named in any log or error."""
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"
