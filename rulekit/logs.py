"""Where notes and progress go. The command line shows both, and Python by default shows the notes."""

import logging

note_log = logging.getLogger("rulekit.notes")
progress_log = logging.getLogger("rulekit.progress")
MILESTONE = {"is_milestone": True}
"""As `extra`, marks progress that is shown at once, however soon the next follows."""
