from typing import get_args

import pytest
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorType

from stream_ee.clinical.errors import explain, plain_faults


class Bed(BaseModel):
    age: int = Field(0, ge=0)


class Ward(BaseModel, extra="forbid"):
    values: dict[str, float | str] = {}
    beds: tuple[Bed, ...] = Field((Bed(),), min_length=1)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"values": [1]}, "values must hold names, each with its value"),
        ({"values": {"hr": []}}, "values.hr must be a number, or be text"),
        ({"beds": [{}, {"age": -1}]}, "age in entry 2 of beds must be at least 0"),
        ({"beds": ["secret"]}, "entry 1 of beds must hold names, each with its value"),
        ({"beds": []}, "beds has too few entries. Give at least 1"),
        ({"bed": 1}, "bed is not known here. Check its spelling"),
    ],
)
def test_a_fault_names_its_field_and_what_would_be_accepted(given, words):
    with pytest.raises(ValidationError) as refusal:
        Ward(**given)
    assert explain(refusal.value) == words


def test_no_kind_of_fault_is_left_in_pydantic_s_words():
    context = dict.fromkeys(("gt", "ge", "lt", "le", "min_length", "max_length", "expected"), 1)
    for kind in set(get_args(ErrorType)) - {"value_error"}:
        (line,) = plain_faults([{"loc": ("x",), "type": kind, "msg": "Input", "ctx": context}])
        assert line.startswith("x ")
        assert "Input" not in line
