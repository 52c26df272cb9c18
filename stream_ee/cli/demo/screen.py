"""What the demo shows in the terminal."""

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from stream_ee.clinical.assessment import Assessment
from stream_ee.clinical.condition import Condition, in_a_sentence
from stream_ee.daemon.batch_processor import Batch
from stream_ee.events.notification import Notification
from stream_ee.models.pipeline import Pipeline

_STYLES = {"unknown": "dim", "low": "green", "watch": "yellow", "alert": "bold red"}
_BARS = "▁▂▃▄▅▆▇█"
_TREND, _MOST_ROWS = 8, 16


class Screen(Live):
    """A live table on a terminal. Anywhere else, a line for each change of level."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._rated = pipeline, pipeline.profile.rated
        self._ruled = [c for c in pipeline.profile.labels if c not in self._rated]
        self._names = {c: in_a_sentence(label) for c, label in pipeline.profile.labels.items()}
        self._recent: dict[str, list[Assessment]] = {}
        self.verified = 0
        console = Console(markup=False, emoji=False, highlight=False)
        super().__init__(console=console, auto_refresh=False)

    def observe(self, batch: Batch) -> None:
        for subject, _, assessment, *_ in batch.outcome.issued:
            recent = self._recent.setdefault(subject, [])
            before = recent[-1] if recent else Assessment(0)
            recent[:] = [*recent[1 - _TREND :], assessment]
            if not self.console.is_terminal and any(
                assessment.level(c) != before.level(c) for c in self._names
            ):
                risks = (f"{self._names[c]} {_risk(assessment, c)}" for c in self._names)
                self.say(f"{subject}: {', '.join(risks)}")
        # The demo's receiver takes only pages, as a pager would.
        for alert, kind, *_ in batch.outcome.changes:
            if kind == "raised" and alert.hold and not alert.silenced:
                name = self._names[alert.condition]
                self.say(f"Notice of {name} for {alert.subject}. No page: {alert.hold.why}.")

    def notified(self, notification: Notification) -> None:
        self.verified += 1
        title = f"Verified webhook {notification.type}. {notification.title()}"
        self.say(title, "bold red" if notification.type == "alert.raised" else "bold")
        self.say("  " + "; ".join(notification.lines()))

    def explain_levels(self) -> None:
        for condition in self._pipeline.profile.conditions:
            if thresholds := self._pipeline.thresholds(condition):
                name, (watch, alert) = self._names[condition], map(_percent, thresholds)
                self.say(f"For {name}, watch starts at a risk of {watch}, and alert at {alert}.")

    def say(self, text: str, style: str = "") -> None:
        self.console.print(text, style=style, soft_wrap=True)

    def get_renderable(self) -> Table:
        simulated = ", trained on simulated data" if self._pipeline.simulated else ""
        table = Table(
            caption=Text(f"Model {self._pipeline.shown_name}{simulated}"),
            box=box.SIMPLE_HEAD,
            collapse_padding=True,
            pad_edge=False,
        )
        trends = (heading for c in self._rated for heading in (self._names[c], ""))
        for heading in ("subject", *self._ruled, *trends, "EE"):
            table.add_column(heading, no_wrap=True)
        for subject, recent in sorted(self._recent.items())[:_MOST_ROWS]:
            latest = recent[-1]
            levels = map(latest.level, self._ruled)
            cells = [Text(subject), *(Text(level, _STYLES[level]) for level in levels)]
            for condition in self._rated:
                style = _STYLES[latest.level(condition)]
                cells += [Text(_risk(latest, condition).ljust(10), style)]
                cells += [Text(self._trend(recent, condition), style)]
            entropy = "" if latest.eigen_entropy is None else f"{latest.eigen_entropy:.2f}"
            table.add_row(*cells, entropy)
        if len(self._recent) > _MOST_ROWS:
            table.add_row(f"and {len(self._recent) - _MOST_ROWS} more")
        return table

    def _trend(self, recent: list[Assessment], condition: Condition) -> str:
        """A full bar is the alert threshold."""
        _, top = self._pipeline.thresholds(condition) or (1, 1)
        risks = (assessment.rating(condition).risk for assessment in recent)
        bars = (" " if risk is None else _BARS[int(7 * min(risk / top, 1))] for risk in risks)
        return "".join(bars).ljust(_TREND)


def _risk(assessment: Assessment, condition: Condition) -> str:
    """A low level has no figure, since "low 44%" would look like an error."""
    level, risk = assessment.level(condition), assessment.risk(condition)
    return level if risk is None or level == "low" else f"{level} {_percent(risk)}"


def _percent(risk: float) -> str:
    return f"{risk:.1%}" if risk < 0.0995 else f"{risk:.0%}"
