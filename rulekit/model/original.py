"""Where written rules came from, so that they can go back there in the same form."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import pydantic
from pydantic import Field

from rulekit.errors import InputError
from rulekit.reading.text import read_rules_bytes


class Original(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The sheet, SQL or decision table that the rules were read from. Its content is not saved with them."""

    form: Literal["workbook", "csv", "sql", "dmn"]
    path: Path | None = None
    sha256: str = Field(description="Of its bytes, by which a later change is noticed.")
    options: dict[str, Any] = Field({}, description="Those of the source `file` that it was read with.")
    _content: bytes | None = None

    @staticmethod
    def of(content: bytes, form: str, path: Path | None, options: dict[str, Any]) -> "Original":
        fields = {"form": form, "path": path, "sha256": hashlib.sha256(content).hexdigest(), "options": options}
        original = Original.model_validate(fields)
        original._content = content
        return original

    def content(self) -> bytes:
        """As it was read."""
        if self._content is not None:
            return self._content
        if self.path is not None and self.path.is_file():
            content = read_rules_bytes(self.path)
            if hashlib.sha256(content).hexdigest() == self.sha256:
                return content
        raise InputError(
            f"these rules came from {self.path}, which has changed or is gone. Name the file to follow as 'like'."
        )
