"""MQTT topics: `<prefix>/<subject>/<kind>`."""

import re
from urllib.parse import unquote

from stream_ee.clinical.channel import Refusal
from stream_ee.events.values import check_subject
from stream_ee.formats.messages.wire import KINDS

# Only what MQTT gives a meaning to is escaped, so that other names read as they are.
_ESCAPES = str.maketrans({"/": "%2F", "+": "%2B", "#": "%23", "%": "%25"})
NOT_FOR_NATS = {".": "%2E", " ": "%20"}
"""A NATS server closes the connection of a device whose topic has one of these."""
_NATS_ESCAPES = _ESCAPES | str.maketrans(NOT_FOR_NATS)
_ESCAPED = re.compile("%(?:2F|2B|23|25|2E|20)", re.IGNORECASE)


def topic(prefix: str, subject: str, kind: str, for_nats: bool = False) -> str:
    return f"{prefix}/{subject.translate(_NATS_ESCAPES if for_nats else _ESCAPES)}/{kind}"


def split(prefix: str, topic: str) -> tuple[str, str]:
    """The subject and the kind of message."""
    subject, _, kind = topic[len(prefix) + 1 :].partition("/")
    if kind not in KINDS or not topic.startswith(f"{prefix}/"):
        raise Refusal(
            "bad_topic",
            f"the topic {topic[:200]!r} must be {prefix}/<subject>/ and one of {', '.join(KINDS)}",
        )
    if "%" in subject:
        subject = _ESCAPED.sub(lambda escape: unquote(escape[0]), subject)
    check_subject(subject)
    return subject, kind
