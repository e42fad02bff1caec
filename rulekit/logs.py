"""Where notes and progress go. The command line shows both, and Python by default shows the notes."""

import logging

note_log = logging.getLogger("rulekit.notes")
progress_log = logging.getLogger("rulekit.progress")
