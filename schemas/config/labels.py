"""Labels, and `[[lookups]]`. A label is a name and a text value, such as `customer = acme`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from tieout.schemas.config.section import Section, Text, check_paths

# These have columns of their own in `spend`, and work wherever a label does.
BUILT_IN_LABELS = (
    "role",
    "variant",
    "release",
    "run_id",
    "model",
    "task_id",
    "provider",
    "workspace",
    "api_key",
)
RESERVED_NAMES = (*BUILT_IN_LABELS, "all", "week", "outcome")
MAX_NAME_LENGTH = 64
MAX_VALUE_LENGTH = 1000
MAX_LABELS = 32
MAX_DAILY_VALUES = 50_000  # of one label. More are kept, with a warning

Pairs = tuple[tuple[str, str], ...]  # names and values, all of which must hold. An empty value asks for none


def describe_pairs(pairs: Pairs) -> str:
    return ", ".join(f"{name} {value}" if value else f"no {name}" for name, value in pairs)


def check_name(name: str) -> str:
    if name in RESERVED_NAMES:
        raise ValueError(f"tieout has its own {name!r}. Give the label another name")
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(r"[^\W\d][\w.-]*", name):
        raise ValueError(
            f"a label's name is a letter and then letters, digits, _, . or -, {MAX_NAME_LENGTH} at most"
        )
    return name


LabelName = Annotated[str, AfterValidator(check_name)]
Labels = Annotated[
    dict[LabelName, Annotated[Text, Field(max_length=MAX_VALUE_LENGTH)]], Field(max_length=MAX_LABELS)
]


class Lookup(Section):
    """A sheet whose column `on` holds the values of a label. Its other columns become labels."""

    file: Annotated[Text, AfterValidator(lambda path: check_paths([path])[0])]
    on: Text
