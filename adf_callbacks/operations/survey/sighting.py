"""What one look at one table showed."""

from pydantic import Field

from adf_callbacks.models import Model
from adf_callbacks.tables.report import Detected

# The reader's own message quotes the cell, and a survey opens files that no one has asked to see.
HEADER_OR_DATA = "Its first row could be a header or data. Set `header`, and `skipRows` if it stands above the table."


class Sighting(Model):
    member: str | None = None
    detected: Detected = Field(default_factory=Detected)
    columns: list[str] = Field(default_factory=list)
    types: list[str] = Field(default_factory=list)
    """Each column's, or `any` while it has shown no value."""
    names_are_clear: bool = True
    """Whether a schema can tell the columns apart."""
    may_be_data: bool = False
    """Whether the names are a file's only line, which could as well be a password."""
    is_whole: bool = False
    problem: str | None = None


def common_type(one: str, other: str) -> str:
    known = {one, other} - {"any"}
    if len(known) < 2:
        return known.pop() if known else "any"
    return "number" if known == {"integer", "number"} else "string"
