"""These have moved to `rulekit.document` and `rulekit.formats`."""

from rulekit.document import Bar, Bars, Document, Grid, Meaning, Paragraph, Part, Section
from rulekit.formats import format_cell

__all__ = ["Bar", "Bars", "Document", "Grid", "Meaning", "Paragraph", "Part", "Section", "format_cell"]
