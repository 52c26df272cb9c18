import sys
from datetime import datetime
from typing import Annotated

import typer

from stream_ee.cli.daemon_options import DEFAULT_DATA_DIR, DataDir

_ROWS_AT_ONCE = 5000


def audit(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    subject: Annotated[
        str | None, typer.Option(help="Only this subject, by its whole name.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Only this user, by their whole name.")] = None,
    search: Annotated[str, typer.Option(help="Words in the user, action or subject.")] = "",
    days: Annotated[
        float | None, typer.Option(min=0, max=1e5, help="Only the last so many days.")
    ] = None,
    first_day: Annotated[
        datetime | None, typer.Option("--from", formats=["%Y-%m-%d"], help="The first day.")
    ] = None,
    last_day: Annotated[
        datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], help="The last day.")
    ] = None,
    timezone: Annotated[
        str, typer.Option(metavar="ZONE", help="Of the days and the times, such as Europe/Berlin.")
    ] = "UTC",
) -> None:
    """Write who viewed or exported which subject as CSV, the newest first."""
    from stream_ee.clinical.clock import now
    from stream_ee.clinical.time import DAY
    from stream_ee.events.times import zone_named
    from stream_ee.store.archive import Archive
    from stream_ee.store.audit import as_csv
    from stream_ee.store.history import LAST, AuditFilter, History

    since = 0 if days is None else now() - round(days * DAY)
    zone, before = zone_named(timezone), LAST
    wanted = AuditFilter(subject, user, search=search, since=since).on_days(
        first_day and first_day.date(), last_day and last_day.date(), zone
    )
    with Archive(data_dir) as archive:
        sys.stdout.write(as_csv([]))
        while rows := History(archive.db).visits(wanted, before, _ROWS_AT_ONCE):
            sys.stdout.write(as_csv(rows.values(), header=False, zone=zone))
            before = min(rows)
        for column, names in History(archive.db).mistaken_names(wanted).items():
            offer = f" Did you mean {' or '.join(map(repr, names))}?" if names else ""
            typer.echo(f"No row has that {column}. The name must be exact.{offer}", err=True)
