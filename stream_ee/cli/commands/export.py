import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from stream_ee.cli.daemon_options import DEFAULT_DATA_DIR, DataDir


def export(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    as_issued: Annotated[
        bool, typer.Option("--as-issued", help="What was known at the time, with no hindsight.")
    ] = False,
    alerts: Annotated[bool, typer.Option("--alerts", help="The alert history instead.")] = False,
    all_shards: Annotated[
        bool, typer.Option("--all-shards", help="From every shard, through this folder's worker.")
    ] = False,
) -> None:
    """Write a data folder's assessments as CSV, whether or not its daemon is running."""
    from stream_ee.cli.terminal import progress, warn
    from stream_ee.store import exports
    from stream_ee.store.archive import Archive

    if all_shards:
        _all_shards(data_dir, "--alerts" if alerts else "--as-issued" if as_issued else None)
        return
    with Archive(data_dir, verify=True) as archive:
        names = archive.subjects()
        subjects = progress(names, "Exporting", len(names))
        if alerts:
            exports.write_alerts(sys.stdout, archive.changes(), archive.shard)
        elif as_issued:
            exports.write_as_issued(sys.stdout.buffer, archive, subjects)
        else:
            pipeline = archive.pipeline()
            if pipeline.simulated:
                warn(f"The model {pipeline.name} was trained on simulated data.")
            exports.write_with_hindsight(sys.stdout.buffer, archive, subjects, pipeline)


def _all_shards(folder: Path, option: Literal["--as-issued", "--alerts"] | None) -> None:
    from stream_ee.cli.commands.run import require_cluster_extra
    from stream_ee.cli.terminal import warn
    from stream_ee.clinical.errors import InputError
    from stream_ee.store import database, exports

    database.read(folder).close()
    if not database.belongs_to_a_cluster(folder):
        raise InputError(f"{folder} is a single daemon's, which has no shards.")
    require_cluster_extra()
    from stream_ee.cluster.exports import parts_from_worker

    with parts_from_worker(folder, option, warn) as parts:
        exports.write_joined(sys.stdout.buffer, parts)
