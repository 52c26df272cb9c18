"""Sends HTTP requests: signed webhooks, and the heartbeat."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime

import httpx2
from standardwebhooks import Webhook

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import to_datetime
from stream_ee.network import why_it_failed
from stream_ee.notify.attempt import Failure, Send, http_failure
from stream_ee.notify.destination import Destination

_SAME_TIME = timedelta(minutes=2)


def webhook_sender(to: Destination, keys: Sequence[Webhook], http: httpx2.AsyncClient) -> Send:
    """Each request has one signature for each key. A receiver needs only one of them to match.

    A receiver refuses a request whose time is not its own. So after a refusal that shows its clock
    to differ, requests bear the receiver's time.
    """
    skew = timedelta()

    async def attempt(id: str, body: str) -> Failure | None:
        moment = to_datetime(now()) + skew
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(int(moment.timestamp())),
            "webhook-signature": " ".join(key.sign(id, moment, body) for key in keys),
        }
        return await call(http, "POST", to.address, headers, body, to.timeout_seconds)

    async def send(id: str, body: str, pages: Sequence[str] = ()) -> Failure | None:
        nonlocal skew
        used, failure = skew, await attempt(id, body)
        if failure and failure.skew is not None and abs(failure.skew - used) > _SAME_TIME:
            skew = failure.skew
            return await attempt(id, body)
        return failure

    return send


def http_client() -> httpx2.AsyncClient:
    """A client with no limit on connections, so that a hanging receiver cannot use them all."""
    return httpx2.AsyncClient(
        headers={"user-agent": "stream-ee"},
        follow_redirects=False,
        timeout=None,
        limits=httpx2.Limits(max_connections=None),
    )


async def call(
    http: httpx2.AsyncClient,
    method: str,
    url: str,
    headers: dict[str, str] | None = None,
    body: str | None = None,
    seconds: float = 10,
) -> Failure | None:
    """Make one request. Returns None for a 2xx answer, and never raises."""
    try:
        # Streamed, so that the answer's body is never read, however large.
        async with (
            asyncio.timeout(seconds),
            http.stream(method, url, headers=headers, content=body) as response,
        ):
            if response.is_success:
                return None
            retry_after = _seconds(response.headers.get("retry-after", ""))
            skew = _time_until(response.headers.get("date", ""))
            return http_failure(response.status_code, retry_after)._replace(skew=skew)
    except TimeoutError:
        return Failure(f"it did not answer within {seconds:g} s")
    except Exception as error:
        # Not only httpx2's own errors: one that ended the daemon would do so again at every start.
        return Failure(why_it_failed(error))


def _seconds(retry_after: str) -> float:
    """A Retry-After header holds either seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    return max((_time_until(retry_after) or timedelta()).total_seconds(), 0)


def _time_until(date: str) -> timedelta | None:
    with suppress(ValueError, TypeError, OverflowError):
        return parsedate_to_datetime(date) - to_datetime(now())
    return None
