from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_ee.cli import daemon_options as option
from stream_ee.cli.commands.run import require_cluster_extra
from stream_ee.cli.options import MappingFile, ModelFolder, TimeUnit, Timezone

if TYPE_CHECKING:
    from stream_ee.daemon.settings import Settings


def check(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE…]", help="Recordings to read.")
    ] = None,
    config: option.Config = None,
    profile: option.Profile = None,
    model: ModelFolder = None,
    broker: option.Broker = None,
    prefix: option.Prefix = None,
    data_dir: option.DataDirSetting = None,
    webhook: option.Webhooks = None,
    http: option.Http = None,
    shadow: option.Shadow = None,
    page_deterioration: option.PageDeterioration = None,
    hl7: option.Hl7 = None,
    hl7_units: option.Hl7Units = None,
    hl7_senders: option.Hl7Senders = None,
    fhir_units: option.FhirUnits = None,
    watch: option.Watch = None,
    mapping: MappingFile = None,
    time_unit: TimeUnit = None,
    timezone: Timezone = None,
    draft: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Guess a profile and a mapping, and write them here."),
    ] = None,
) -> None:
    """Show what is understood of recordings or, with none, try the daemon's settings.

    It takes the options of `run`, and sends a test through the broker and to each destination.
    """
    options = {
        name: value for name, value in locals().items() if name not in ("config", "files", "draft")
    }
    from stream_ee.cli.understood import show_understood
    from stream_ee.clinical.profile import load_profile
    from stream_ee.daemon.settings import load_settings
    from stream_ee.sources.loop import run_loop

    settings = load_settings(config, options)
    if draft:
        passed = _draft(files or [], settings, draft)
    elif files:
        passed = show_understood(files, load_profile(settings.profile), settings.read_options)
    else:
        passed = run_loop(_try(settings))
    if not draft:
        _warn_of_missing_models(settings)
    if not passed:
        raise typer.Exit(1)


def _warn_of_missing_models(settings: "Settings") -> None:
    from stream_ee.cli.terminal import warn
    from stream_ee.clinical.profile import load_profile
    from stream_ee.models.fit import without_model
    from stream_ee.models.folder import alert_thresholds
    from stream_ee.models.pipeline import shipped_model

    profile = load_profile(settings.profile)
    folder = settings.model or shipped_model(profile)
    for warning in without_model(profile, alert_thresholds(folder) if folder else ()):
        warn(warning)


def _draft(files: list[Path], settings: "Settings", folder: Path) -> bool:
    from stream_ee.cli.understood import show_understood
    from stream_ee.clinical.errors import InputError
    from stream_ee.clinical.profile import SHIPPED, load_profile
    from stream_ee.formats.draft.write import write_draft
    from stream_ee.formats.mapping import load_mapping

    options = settings.read_options
    if not files or options.mapping or str(settings.profile).lower() not in SHIPPED:
        raise InputError("--draft takes recordings alone, with --profile human, swine or animal.")
    notes: list[str] = []
    profile, mapping = write_draft(files, str(settings.profile), options, folder, notes.append)
    options = options._replace(mapping=load_mapping(mapping))
    passed = show_understood(files, load_profile(profile), options)
    for note in notes:
        print(note)
    print(f"That is with the drafts {profile} and {mapping}. Read and correct them both.")
    return passed


def _show(what: str, fault: str | None) -> bool:
    print(f"FAILED  {what}: {fault}" if fault else f"ok      {what}", flush=True)
    return not fault


async def _try(settings: "Settings") -> bool:
    from stream_ee import logs
    from stream_ee.cli.terminal import warn
    from stream_ee.daemon.checkup import check_up

    logs.configure("text")
    passed = True
    async for result in check_up(settings):
        passed &= _show(*result)
    if settings.is_clustered:
        require_cluster_extra()
        from stream_ee.cluster.address import NatsAddress
        from stream_ee.cluster.checkup import check_cluster

        for result in await check_cluster(settings):
            passed &= _show(*result)
        if len(NatsAddress(settings).servers) < 3:
            warn("Name three NATS servers in broker, or the loss of one can stop this worker.")
    if not (settings.broker or settings.hl7 or settings.watch):
        warn(
            "No broker, HL7 listener or watched file is set: readings come only from the ward page."
        )
    if not settings.destinations:
        warn("No webhook or destination is set: alerts show only on the ward page.")
    for warning in settings.warnings():
        warn(warning)
    return passed
