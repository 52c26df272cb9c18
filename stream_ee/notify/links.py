"""What a notification gains as it is sent: its shard, and the link to its alert."""

from urllib.parse import urlencode

from stream_ee.clinical.condition import TECHNICAL
from stream_ee.events.notification import AlertData, Notification


def with_link(body: str, page_url: str, shard: str | None = None) -> str:
    """The subject is named after the `#`, which a browser sends to no server or proxy."""
    notification = Notification.model_validate_json(body)
    query = f"?{urlencode({'shard': shard})}" if shard else ""
    notification.data.shard = shard
    notification.data.url = f"{page_url}/{query}{_place(notification.data)}"
    return notification.model_dump_json()


def _place(data: AlertData) -> str:
    if data.subject:
        query = urlencode({"name": data.subject, "stay": data.stay or "", "alert": data.id})
        return f"#/subject?{query}"
    # A test, and the news that monitoring has stopped, are no alerts that the page could show.
    return f"#/alert?alert={data.id}" if data.condition in TECHNICAL else ""
