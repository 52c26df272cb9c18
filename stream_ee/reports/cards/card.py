"""Model cards (Mitchell et al., FAT* 2019), from a model folder and the evaluation in it.

python -m stream_ee.reports.cards.card MODEL_FOLDER CARD_FOLDER
"""

import json
import tomllib
from pathlib import Path

import typer
from jinja2 import Environment, PackageLoader, StrictUndefined

from stream_ee.clinical.errors import InputError
from stream_ee.evaluation.metrics import Evaluation
from stream_ee.formats.account import from_json, in_full
from stream_ee.models.pipeline import load_pipeline, profile_of
from stream_ee.reports import metrics_tables
from stream_ee.reports.evaluation import INTERVALS

_TEMPLATES = Environment(
    loader=PackageLoader("stream_ee.reports.cards", "."),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def cards(folder: Path) -> dict[str, str]:
    """The Markdown of each of a shipped folder's models, by file name."""
    pipeline = load_pipeline(profile_of(folder), folder)
    stored = (folder / "evaluation.json").read_bytes()
    evaluation, account = Evaluation.model_validate_json(stored), json.loads(stored).get("account")
    if evaluation.model != pipeline.name:
        raise InputError(f"The evaluation in {folder} is of another model, {evaluation.model}.")
    facts = tomllib.loads(Path(__file__).with_name("cards.toml").read_text("utf-8"))
    species, written = pipeline.profile.species, {}
    for metrics in evaluation.judgements:
        spec = pipeline.models[metrics.condition].spec
        used = {feature.partition(".")[0] for feature in spec.features}
        written[f"{species}-{metrics.condition}.md"] = _TEMPLATES.get_template("card.md").render(
            facts=facts[species] | facts[species][metrics.condition],
            evaluation=evaluation,
            account=account and in_full(from_json(account)),
            metrics=metrics,
            spec=spec,
            kind=pipeline.models[metrics.condition].predictor.kind,
            profile=pipeline.profile,
            channels=[c.label for name, c in pipeline.profile.channels.items() if name in used],
            tables=metrics_tables,
            intervals=INTERVALS.replace(" and bars", ""),
        )
    return written


def write_cards(model_folder: Path, card_folder: Path) -> None:
    card_folder.mkdir(parents=True, exist_ok=True)
    for name, text in cards(model_folder).items():
        (card_folder / name).write_text(text, encoding="utf-8")
        print(card_folder / name)


if __name__ == "__main__":
    typer.run(write_cards)
