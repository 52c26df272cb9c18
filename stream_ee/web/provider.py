"""An OpenID Connect provider's settings, and what its groups allow a person to do."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    SecretStr,
    model_validator,
)

from stream_ee.clinical.time import HOUR, SECOND, Millis
from stream_ee.sources.broker import secret
from stream_ee.store.users import Role, User

# Whoever may act must stay blind to what is in shadow, so a responder is never a researcher too.
_PRECEDENCE: tuple[Role, ...] = ("responder", "researcher", "viewer")
_ROUNDING = 2 * SECOND
"""A provider's times are whole seconds."""


def is_private(url: str) -> bool:
    """Whether what is sent to this URL is encrypted, or never leaves the machine."""
    parts = urlsplit(url)
    try:
        return parts.scheme == "https" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return parts.hostname == "localhost"


def _check_issuer(url: str) -> str:
    AnyHttpUrl(url)
    if not is_private(url):
        raise ValueError("must begin with https://")
    return url


class Group(BaseModel):
    """What the members of one of the provider's groups may do."""

    model_config = ConfigDict(extra="forbid")

    name: str
    role: Role = "viewer"
    units: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    auditor: bool = False


class Provider(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    issuer: Annotated[str, AfterValidator(_check_issuer)]
    client_id: str
    client_secret: SecretStr | None = None
    client_secret_file: FilePath | None = None
    label: str = "your organisation"
    scope: str = "openid profile email"
    name_claim: str | None = None
    groups_claim: str = "groups"
    session_hours: float = Field(12, gt=0, le=24 * 31)
    require_auth_time: bool = True
    group: tuple[Group, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _read_secret(self) -> Self:
        text = secret(self.client_secret, self.client_secret_file)
        self.client_secret, self.client_secret_file = SecretStr(text) if text else None, None
        return self

    def name_of(self, claims: Mapping[str, Any]) -> str:
        names = [self.name_claim] if self.name_claim else ["preferred_username", "email"]
        name = next((claims[each] for each in names if claims.get(each)), claims["sub"])
        return "".join(each if each.isprintable() else " " for each in str(name))[:255]

    def has_just_asked(self, claims: Mapping[str, Any], took: Millis) -> bool:
        """Whether the person proved who they are during this sign-in, which `took` so long.

        `max_age` obliges a provider to give `auth_time` (OpenID Connect Core 1.0, 3.1.2.1). It is
        compared with the provider's own `iat`, so the two machines' clocks need not agree.
        """
        if claims.get("auth_time") is None:
            return not self.require_auth_time
        return bool((claims["iat"] - claims["auth_time"]) * SECOND <= took + _ROUNDING)

    def has_left_out_groups(self, claims: Mapping[str, Any]) -> bool:
        """Entra ID's *overage*: of over 200 groups, it says only that there are some."""
        elsewhere = ["groups"] if claims.get("hasgroups") else claims.get("_claim_names") or ()
        return self.groups_claim in elsewhere and self.groups_claim not in claims

    def user(self, claims: Mapping[str, Any], now: Millis) -> User | None:
        """None for someone who is in no listed group.

        Only the groups that give the person's role give units. Otherwise a viewer of every unit
        who responds in one could respond in all.
        """
        given = claims.get(self.groups_claim)
        names = given if isinstance(given, list) else [given]
        if not (own := [group for group in self.group if group.name in names]):
            return None
        role = min((group.role for group in own), key=_PRECEDENCE.index)
        limits = [group.units for group in own if group.role == role]
        units = tuple(dict.fromkeys(unit for each in limits for unit in each or ()))
        return User(
            self.name_of(claims),
            role,
            now,
            units=None if None in limits else units,
            auditor=any(group.auditor for group in own),
            expires=now + round(self.session_hours * HOUR),
        )
