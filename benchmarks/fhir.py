"""What it costs to take FHIR: posted bundles as far as the commit, and bulk files."""

import asyncio
import json
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figure import Figure
from benchmarks.wards import HUMAN
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import DAY
from stream_ee.daemon.batch_processor import BatchProcessor
from stream_ee.engine.engine import Timing, warm_up
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.events.validation import Validator
from stream_ee.formats.read import read_file, read_recordings
from stream_ee.models.pipeline import load_pipeline
from stream_ee.sources.fhir.intake import FhirIntake
from stream_ee.store.store import open_store
from tests.formats.fhir.resources import bundle, resources_of

STAYS = 50
BUNDLE = 100


def measure(data: Path) -> Iterator[Figure]:
    resources = _resources(data, STAYS)
    bodies = [
        json.dumps(bundle(*resources[n : n + BUNDLE])).encode()
        for n in range(0, len(resources), BUNDLE)
    ]
    with TemporaryDirectory() as folder:
        rate = len(resources) / asyncio.run(_post(Path(folder) / "data", bodies))
        detail = f"{len(resources):,} in bundles of {BUNDLE}, by CPU time and without HTTP"
        yield Figure("FHIR resources scored and stored", rate, 2000, "a second", False, detail)

        path = Path(folder) / "Observation.ndjson"
        rate, tenfold = (_bulk(path, each) for each in (resources, _resources(data, 10 * STAYS)))
        detail = f"{len(resources):,} lines, by CPU time; {tenfold:,.0f} for ten times the stays"
        yield Figure(
            "FHIR resources read from a bulk file", rate, 10_000, "a second", False, detail
        )


def _resources(data: Path, stays: int) -> list[object]:
    files = sorted((data / "physionet2012" / "set-a").iterdir())[:stays]
    return [
        resource
        for each in read_recordings(files, HUMAN)
        for resource in resources_of(each, HUMAN, now() - 3 * DAY - each.origin)
    ]


def _bulk(path: Path, resources: list[object]) -> float:
    path.write_text("\n".join(map(json.dumps, resources)))
    started = time.process_time()
    read_file(path, HUMAN)
    return len(resources) / (time.process_time() - started)


async def _post(folder: Path, bodies: list[bytes]) -> float:
    pipeline = load_pipeline(HUMAN)
    warm_up(pipeline)
    with open_store(folder, pipeline) as store:
        processor = BatchProcessor(store, pipeline, Timing(), lambda *_: [])
        intake = FhirIntake(
            Validator(HUMAN),
            None,
            Pseudonyms(),
            store.writer,
            processor.record,
            (),
            processor.engine.has_open_stay,
        )
        started = time.process_time()
        for body in bodies:
            assert not (await intake.take(body, "benchmark")).problems
        return time.process_time() - started
