import subprocess
import sys

# It needs a process in which nothing has been compiled or loaded yet.
SCRIPT = """
import gc, sys
from pathlib import Path
from numba.core.dispatcher import Dispatcher
from stream_ee.cli.precompile import precompile
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import HOUR, MINUTE
from stream_ee.models.pipeline import load_pipeline
from tests.web.site import WELL, Site, readings

def in_use():
    found = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {(each.__name__, types) for each in found for types in each.signatures}

precompile()
before = in_use()
site = Site(Path(sys.argv[1]), "human", load_pipeline(load_profile("human")).models).start()
values = (WELL | {"hr": 70 + 9 * (n % 7), "resp": 12 + n % 5} for n in range(40))
site.feed(*(each.model_copy(update={"time": each.time - each.time % HOUR + late})
            for each in readings("p1", *values) for late in (MINUTE, 2 * MINUTE)))
assert site.get("stay", subject="p1")["signatures"]
site.get("handover")
site.client().get("/api/stay.csv?subject=p1").raise_for_status()
site.stop()
assert before and in_use() == before, [name for name, _ in in_use() - before]
"""


def test_a_first_subjects_page_needs_nothing_that_was_not_compiled_in_advance(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "data"], check=True)
