"""The least that a durable consumer can do: commit each batch to SQLite, then acknowledge it."""

import select
import sqlite3
import sys
import time

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from stream_ee.sources.connection import BATCH


def consume(port: int, file: str, count: int) -> float:
    """Seconds from its first commit to its last. With a count of 0 it only subscribes."""
    db = sqlite3.connect(file)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE IF NOT EXISTS messages (topic TEXT, payload BLOB)"
    )
    inbox: list[MQTTMessage] = []
    client = Client(CallbackAPIVersion.VERSION2, "bare", clean_session=False, manual_ack=True)
    client.on_message = lambda _client, _data, message: inbox.append(message)
    client.connect("127.0.0.1", port)
    client.subscribe("stream-ee/#", qos=1)
    commits = []
    while count > 0:
        select.select([client.socket()], [], [], 1)
        while len(inbox) < BATCH:
            before = len(inbox)
            client.loop_read()
            if len(inbox) == before:
                break
        if inbox:
            with db:
                db.executemany(
                    "INSERT INTO messages VALUES (?, ?)", ((m.topic, m.payload) for m in inbox)
                )
            commits.append(time.perf_counter())
            for message in inbox:
                client.ack(message.mid, message.qos)
            count -= len(inbox)
            inbox.clear()
    client.loop(0.5)
    client.disconnect()
    return commits[-1] - commits[0] if commits else 0


if __name__ == "__main__":
    print(consume(int(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
