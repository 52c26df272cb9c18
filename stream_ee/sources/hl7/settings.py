"""Where the HL7 listener is, and who may send to it."""

import re
import ssl
from ipaddress import ip_address
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, FilePath, IPvAnyNetwork, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from stream_ee.clinical.errors import InputError
from stream_ee.formats.mapping import Encoding

comma_separated = BeforeValidator(
    lambda v: re.split(r"\s*,\s*", v.strip()) if isinstance(v, str) else v
)


def mllp_address(text: str) -> tuple[str, int]:
    """From HOST:PORT. With no host, it is 127.0.0.1."""
    found = re.fullmatch(r"(?:mllp://)?(?:([\w.-]*|\[[\da-fA-F:]+\]):)?([0-9]{1,5})", text.strip())
    if not found or not 0 < int(found[2]) < 2**16:
        raise InputError("The HL7 address must be HOST:PORT, such as 127.0.0.1:2575.")
    return (found[1] or "127.0.0.1").strip("[]"), int(found[2])


class Hl7Settings(BaseSettings):
    """The fields are described in docs/hl7.md."""

    model_config = SettingsConfigDict(
        env_prefix="STREAM_EE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    hl7: str | None = None
    hl7_units: Annotated[tuple[str, ...], NoDecode, comma_separated] = ()
    hl7_id_authority: str | None = None
    hl7_beds: dict[str, str] = {}
    hl7_processing_ids: Annotated[tuple[str, ...], NoDecode, comma_separated] = ("P",)
    hl7_encoding: Encoding = "utf-8"
    same_authority: dict[str, str] = {}
    hl7_senders: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, comma_separated] = ()
    hl7_cert: FilePath | None = None
    hl7_key: FilePath | None = None
    hl7_client_ca: FilePath | None = None
    hl7_max_connections: int = Field(256, ge=1)
    hl7_idle_seconds: float = Field(3600, gt=0, le=1e6)

    @model_validator(mode="after")
    def _only_known_senders(self) -> Self:
        if self.hl7 is None:
            return self
        if (self.hl7_client_ca or self.hl7_key) and not self.hl7_cert:
            raise ValueError("TLS for HL7 needs the listener's own certificate, in hl7_cert.")
        if any(network.prefixlen == 0 for network in self.hl7_senders):
            raise ValueError("hl7_senders must not be the whole internet. Name the senders.")
        if not (_is_loopback(mllp_address(self.hl7)[0]) or self.hl7_senders or self.hl7_client_ca):
            raise ValueError(
                "MLLP has no sign-in, so anyone who reaches this address could send readings. "
                "List the senders' addresses in hl7_senders, or require their certificates with "
                "hl7_cert, hl7_key and hl7_client_ca."
            )
        self.hl7_tls()
        return self

    def hl7_tls(self) -> ssl.SSLContext | None:
        if not self.hl7_cert:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.hl7_cert, self.hl7_key, password="")
            if self.hl7_client_ca:
                context.load_verify_locations(self.hl7_client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except ssl.SSLError:
            raise InputError(
                "hl7_cert, hl7_key or hl7_client_ca is not a usable PEM file with no password."
            ) from None
        return context

    def hl7_allows(self, sender: str) -> bool:
        address = ip_address(sender)
        return not self.hl7_senders or any(address in network for network in self.hl7_senders)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
