"""A pipeline with no model has a name too, by which a data folder knows it. People need none."""

NO_MODEL = "no model"


def model_named(name: str | None) -> str | None:
    """
    >>> model_named("human-1a2b3c4d"), model_named("no model-842ca8b1")
    ('human-1a2b3c4d', None)
    """
    return None if name is None or name.rpartition("-")[0] == NO_MODEL else name
