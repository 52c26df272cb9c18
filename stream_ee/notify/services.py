"""Sends notifications through Apprise, to chat, e-mail and on-call services."""

import asyncio
import logging
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import tzinfo
from functools import partial
from hashlib import sha256
from typing import Any

import apprise
import requests
from apprise.conversion import convert_between
from apprise.plugins import jira, opsgenie
from apprise.plugins.pagerduty import NotifyPagerDuty
from apprise.plugins.splunk import NotifySplunk

from stream_ee.clinical.errors import InputError
from stream_ee.events.notification import Notification
from stream_ee.network import why_it_failed
from stream_ee.notify.attempt import Failure, http_failure
from stream_ee.notify.destination import Destination

_TEXT, _MARKDOWN = apprise.NotifyFormat.TEXT, apprise.NotifyFormat.MARKDOWN
# With either async_mode or a time-out, Apprise sends from one pool for the whole process.
_SETTINGS = apprise.AppriseAsset(
    body_format=_TEXT, http_redirects=False, async_mode=False, service_timeout=0
)
_SEVERITY = {
    "alert.raised": apprise.NotifyType.FAILURE,
    "alert.escalated": apprise.NotifyType.FAILURE,
    "alert.acknowledged": apprise.NotifyType.INFO,
    "alert.resolved": apprise.NotifyType.SUCCESS,
    "test": apprise.NotifyType.INFO,
}
# Chat services read <…> as a mention or a link.
_NO_MARKUP = str.maketrans("<>", "‹›")
_OPSGENIE_LIKE = (opsgenie.NotifyOpsgenie, jira.NotifyJira)
_ON_CALL = (*_OPSGENIE_LIKE, NotifyPagerDuty, NotifySplunk)
_NO_REASON = Failure("the service cannot be reached, or did not take the message")


class ServiceSender:
    """Sends to one recipient of one service, on a thread of its own."""

    def __init__(self, plugin: Any, zone: tzinfo, seconds: float) -> None:
        self._plugin, self._zone, self._seconds = plugin, zone, seconds
        self._thread = ThreadPoolExecutor(1, "notify")

    async def __call__(self, id: str, body: str, pages: Sequence[str] = ()) -> Failure | None:
        notification = Notification.model_validate_json(body)
        sending = self._thread.submit(self._send, id, notification, pages)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(sending), self._seconds)
        except TimeoutError:
            return Failure(f"it did not answer within {self._seconds:g} s")
        except Exception as error:
            return Failure(why_it_failed(error))

    def _send(self, id: str, notification: Notification, pages: Sequence[str]) -> Failure | None:
        if not isinstance(self._plugin, _ON_CALL):
            return self._notify(notification, _SEVERITY[notification.type])
        if notification.type not in ("alert.acknowledged", "alert.resolved"):
            return self._open_incident(id, notification)
        for page in pages:
            if failure := self._update_incident(page, notification):
                return failure
        return None

    def _open_incident(self, key: str, notification: Notification) -> Failure | None:
        """Each page has its own incident: a service does not ring again for one that is open."""
        self._choose_incident(key, "map")
        return self._notify(notification, apprise.NotifyType.FAILURE)

    def _update_incident(self, key: str, notification: Notification) -> Failure | None:
        plugin, resolved = self._plugin, notification.type == "alert.resolved"
        if isinstance(plugin, _OPSGENIE_LIKE):
            return self._update_by_alias(key, "close" if resolved else "acknowledge", notification)
        if isinstance(plugin, NotifyPagerDuty) and not resolved:
            # Apprise cannot acknowledge there, and would send another trigger.
            return None
        self._choose_incident(key, "map" if resolved else "acknowledgement")
        return self._notify(notification, _SEVERITY[notification.type])

    def _choose_incident(self, key: str, action: str) -> None:
        """Overrides the URL's key: with one for all, any resolution would close every alert."""
        self._plugin.alias = self._plugin.entity_id = self._plugin.dedup = key
        self._plugin.action = action

    def _update_by_alias(self, key: str, action: str, notification: Notification) -> Failure | None:
        """Apprise closes only what it remembers, so after a restart it would do nothing."""
        plugin = self._plugin
        is_jira = isinstance(plugin, jira.NotifyJira)
        urls: Any = jira.JIRA_API_LOOKUP if is_jira else opsgenie.OPSGENIE_API_LOOKUP
        note = {"source": "stream-ee", "note": "\n".join(notification.lines(self._zone)) or action}
        try:
            status = requests.post(
                f"{urls[plugin.region_name]}/{key}/{action}?identifierType=alias",
                json=note,
                headers={"Authorization": f"GenieKey {plugin.apikey}"},
                verify=plugin.verify_certificate,
                timeout=plugin.request_timeout,
                allow_redirects=False,
            ).status_code
        except requests.RequestException:
            return _NO_REASON
        return None if status < 300 else http_failure(status)

    def _notify(self, notification: Notification, severity: apprise.NotifyType) -> Failure | None:
        title = notification.title().translate(_NO_MARKUP)
        # Apprise refuses an empty body for some services.
        text = "\n".join(notification.lines(self._zone)).translate(_NO_MARKUP) or title
        written, url = self._plugin.resolve_format(_TEXT), notification.data.url
        if url and written == _MARKDOWN:
            # Apprise would escape the link with the rest, and it would lead nowhere.
            escaped = partial(convert_between, _TEXT, _MARKDOWN)
            text = f"{escaped(text.removesuffix(url))}[Open in stream-ee]({url})"
            title = title if self._plugin.title_maxlen > 0 else escaped(title)
        else:
            written = _TEXT
        service = apprise.Apprise(self._plugin, asset=_SETTINGS)
        with service.notify(text, title, severity, written, log_level=logging.WARNING) as result:
            if result:
                return None
            # Only the status is taken from Apprise's words, which may hold a token.
            status = re.search(r"error=([345]\d\d)\b", " ".join(e.message for e in result.logs()))
        return http_failure(int(status[1])) if status else _NO_REASON


def service_senders(destination: Destination, zone: tzinfo) -> dict[str, ServiceSender]:
    """A sender for each recipient in a destination's URL, by the name that its queue has."""
    plugins = dict(_recipients(destination))
    sender = partial(ServiceSender, zone=zone, seconds=destination.timeout_seconds)
    if len(plugins) == 1:
        return {destination.name: sender(next(iter(plugins.values())))}
    return {
        f"{destination.name} ({sha256(key.encode()).hexdigest()[:6]})": sender(plugin)
        for key, plugin in plugins.items()
    }


def _recipients(destination: Destination) -> Iterator[tuple[str, Any]]:
    """One URL can list several services, and each of them several channels or addresses."""
    for index, plugin in enumerate(_parse(destination)):
        field = "channels" if hasattr(plugin, "channels") else "targets"
        recipients = getattr(plugin, field, None)
        if isinstance(plugin, _OPSGENIE_LIKE):
            # One incident names all responders. Sent one by one, all but the first are dropped.
            plugin.batch_size = plugin.default_batch_size
        if isinstance(plugin, _ON_CALL):
            # Apprise waits a second between requests. These services answer 429 when they must.
            plugin.request_rate_per_sec = 0
        elif isinstance(recipients, list) and len(recipients) == len(plugin) > 1:
            for recipient in recipients:
                single = _parse(destination)[index]
                setattr(single, field, [recipient])
                yield f"{plugin.url_id()} {recipient}", single
            continue
        yield plugin.url(), plugin


def _parse(destination: Destination) -> list[Any]:
    services = apprise.Apprise(asset=_SETTINGS)
    if not services.add(destination.address):
        raise InputError(f"Apprise does not understand the URL of {destination.name}.")
    return list(services)
