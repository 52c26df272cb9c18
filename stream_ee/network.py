"""Why a connection failed, in words for the ward page and the log."""

import socket
import ssl
from collections.abc import Iterator

_NOTHING_ANSWERS = "nothing answers at its address, so it may be switched off or off the network"
_HUNG_UP = "it hung up or gave no proper answer. Check its address and port, and its own log"
_BY_CLASS: dict[type[BaseException], str] = {
    socket.gaierror: "its name cannot be found on the network",
    UnicodeError: "its name is not one that a machine can have. Check its address",
    ssl.SSLCertVerificationError: "its security certificate is not trusted ({0.verify_message})",
    ssl.SSLEOFError: _HUNG_UP,
    ssl.SSLWantReadError: _HUNG_UP,
    ssl.SSLError: "a secure connection to it cannot be made",
    TimeoutError: "it did not answer in time",
    ConnectionRefusedError: _NOTHING_ANSWERS,
    ConnectionError: _HUNG_UP,
}
"""The first that fits is used."""


def why_it_failed(error: BaseException) -> str:
    """What the other end did. It never quotes the error, whose text may hold a secret address.

    >>> why_it_failed(socket.gaierror(-2, "Name or service not known"))
    'its name cannot be found on the network'
    """
    for cause in _causes(error):
        for kind, words in _BY_CLASS.items():
            if isinstance(cause, kind):
                return words.format(cause)
        if isinstance(cause, OSError) and cause.errno:
            return _NOTHING_ANSWERS
    return _HUNG_UP


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        tried = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = tried or error.__cause__ or error.__context__
