"""The findings and errors that the add-on displays."""

from dataclasses import dataclass, field


@dataclass
class Finding:
    """Refers to objects and keys by name, since undo invalidates Blender's objects."""

    rule: str
    severity: str
    message: str
    help: str
    notes: list[str] = field(default_factory=list)
    object_name: str = ""
    key_names: list[str] = field(default_factory=list)  # worst first
    vertices: list[int] = field(default_factory=list)


class CheckError(Exception):
    """The check could not run. The message gives the cause and the remedy."""
