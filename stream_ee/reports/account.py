"""The section that ends every report: what became of the values that it was given."""

from collections.abc import Iterator

from stream_ee.formats.account import Account, by_kind, headline
from stream_ee.reports import html


def account_blocks(account: Account | None) -> Iterator[html.Block]:
    """A report that was not made from files or a data folder has no account."""
    if account is None:
        return
    yield html.heading("Values used and left out")
    yield html.paragraph(headline(account))
    if rows := by_kind(account):
        yield html.table(
            ["Why left out", "Values"],
            rows,
            "A value counts as used once it is accepted, even if no figure draws on it.",
        )
