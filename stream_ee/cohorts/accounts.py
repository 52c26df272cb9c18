"""How every command and report shows the account of the values that it was given."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from stream_ee.formats.account import Account


def by_kind(account: Account) -> list[tuple[str, int]]:
    """Each kind of reason with its particulars, and its count, the commonest first.

    >>> by_kind(Account(5, Counter({"no channel: inr": 2, "repeat": 2, "no channel: crp": 1})))
    [('no channel: inr (2), crp (1)', 3), ('repeat', 2)]
    """
    totals, particulars = Counter[str](), defaultdict[str, list[str]](list)
    for reason, values in sorted(account.left_out.items(), key=lambda each: (-each[1], each[0])):
        kind, _, particular = reason.partition(": ")
        totals[kind] += values
        particulars[kind] += [f"{particular} ({values:,})"] if particular else []
    return [
        (f"{kind}: {', '.join(particulars[kind])}".removesuffix(": "), values)
        for kind, values in totals.most_common()
    ]


def headline(account: Account) -> str:
    left_out = account.left_out.total()
    return (
        f"{account.used:,} of {account.given:,} values were used"
        + (f", and {left_out:,} left out." if left_out else ".")
        + f" Not read, and so not counted: {', '.join(account.passed_over)}."
        * bool(account.passed_over)
        + " Nothing was left out." * account.is_whole
    )


def in_full(account: Account) -> str:
    """The headline, and a line for each kind of reason.

    >>> print(in_full(Account(5, Counter({"no channel: inr": 12, "repeat": 2}))))
    5 of 19 values were used, and 14 left out.
      12  no channel: inr (12)
       2  repeat
    """
    rows = by_kind(account)
    width = max((len(f"{values:,}") for _, values in rows), default=0)
    lines = (f"  {values:{width},}  {reason}" for reason, values in rows)
    return "\n".join([headline(account), *lines])


def as_json(account: Account) -> dict[str, object]:
    return {
        "given": account.given,
        "used": account.used,
        "left_out": dict(account.left_out.most_common()),
        "passed_over": account.passed_over,
    }


def from_json(written: Mapping[str, Any]) -> Account:
    return Account(written["used"], Counter(written["left_out"]), written["passed_over"])
