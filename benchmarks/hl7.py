"""How many HL7 messages a second the daemon stores and acknowledges over several connections."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil
from hl7.mllp import open_hl7_connection
from stream_ee_sim.schedule import Schedule

from benchmarks.figure import Figure
from stream_ee.clinical.clock import now
from stream_ee.clinical.profile import load_profile
from stream_ee.events.inputs import Reading
from stream_ee.formats.hl7.write import Hl7Writer
from stream_ee.formats.read import read_recordings
from tests.processes import Daemon, free_port

CONNECTIONS = 8
CASES = (240, False, 1), (2400, False, 1), (240, True, 1), (240, False, 16)
"""Stays, whether results name only the bed, and how many messages may await an answer."""


def measure(data: Path) -> Iterator[Figure]:
    files = sorted((data / "physionet2019" / "training_setA").iterdir())
    for stays, by_bed, ahead in CASES:
        feeds = _feeds(files[:stays], by_bed)
        count, port = sum(map(len, feeds)), free_port()
        with tempfile.TemporaryDirectory() as scratch:
            daemon = Daemon(Path(scratch) / "data", "--profile", "human", "--hl7", port).start()
            try:
                process = psutil.Process(daemon.process.pid)
                cpu, start = sum(process.cpu_times()[:2]), time.perf_counter()
                asyncio.run(_send_all(port, feeds, ahead))
                seconds, cpu = time.perf_counter() - start, sum(process.cpu_times()[:2]) - cpu
                assert daemon.count("journal WHERE subject NOT NULL") == count
            finally:
                daemon.kill()
        yield Figure(
            f"HL7 over MLLP, {stays:,} stays, "
            f"naming {'only the bed' if by_bed else 'the patient'}, "
            f"{ahead} unanswered at most on each connection",
            count / seconds,
            2000,
            "messages/s",
            detail=f"{count:,} messages over {CONNECTIONS} connections; "
            f"{cpu / count * 1e6:.0f} µs of the daemon's CPU a message",
            before=900 if ahead == 1 else None,
        )


def _feeds(files: list[Path], by_bed: bool) -> list[list[bytes]]:
    """Each connection's messages. Every stay has a bed of its own."""
    profile = load_profile("human")
    recordings, writer = read_recordings(files, profile), Hl7Writer(profile)
    feeds = []
    for connection in range(CONNECTIONS):
        schedule = Schedule(recordings[connection::CONNECTIONS], profile, now(), keep_open=True)
        feeds.append(feed := [])
        for number, (at, message) in enumerate(schedule.messages()):
            text, subject = writer.write(message, str(number), at), message.subject
            text = text.replace("|ICU^^\r", f"|ICU^^{subject}\r")
            if by_bed and isinstance(message, Reading):
                text = text.replace(f"{subject}^^^^MR", "")
            feed.append(text.encode())
    shortest = min(map(len, feeds))  # So that every connection is busy to the end.
    return [feed[:shortest] for feed in feeds]


async def _send_all(port: int, feeds: list[list[bytes]], ahead: int) -> None:
    async def send(feed: list[bytes]) -> None:
        reader, writer = await open_hl7_connection("127.0.0.1", port)
        with closing(writer):
            for message in feed[:ahead]:
                writer.writeblock(message)
            for number in range(ahead, len(feed) + ahead):
                assert b"\rMSA|AA|" in await reader.readblock()
                if number < len(feed):
                    writer.writeblock(feed[number])

    await asyncio.gather(*map(send, feeds))
