"""The account of the values that a daemon was sent, from its data folder."""

from collections import Counter
from collections.abc import Sequence

from stream_ee.events.inputs import Reading
from stream_ee.formats.account import Account
from stream_ee.store.archive import Archive
from stream_ee.store.history import LAST, History, RefusalFilter


def stored_account(archive: Archive, subjects: Sequence[str] = ()) -> Account:
    """For the whole folder, or only for some subjects. A refused message counts as one value."""
    history, names = History(archive.db), subjects or archive.subjects()
    refused = Counter({} if subjects else history.refusal_counts())
    for subject in subjects:
        for group in history.refusals(RefusalFilter(subject), LAST, LAST):
            refused[group.code] += group.count
    taken = sum(
        len(entry.event.values)
        for name in names
        for entry in archive.journal(name)
        if isinstance(entry.event, Reading)
    )
    used = sum(len(stay.measurements.times) for name in names for stay in archive.stays(name))
    left_out = Counter(
        {f"refused value or message: {code.replace('_', ' ')}": n for code, n in refused.items()}
    )
    return Account(used, left_out + Counter({"sent again, corrected or voided": taken - used}))
