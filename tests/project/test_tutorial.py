"""The tutorial shows what its commands really print."""

import re
import shlex
import shutil

from helpers import ROOT

BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
STEP = re.compile(r"^\$ rulekit (.*)\n((?:[^$].*\n|\n)*?)(?:\$ echo \$\?\n(\d+)\n)?(?=\$|\Z)", re.MULTILINE)


def as_pattern(shown):
    """A line of `...` stands for any lines."""
    return "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())


def test_the_output_shown_is_what_is_printed(command, tmp_path):
    shutil.copytree(ROOT / "examples/data", tmp_path / "examples/data")
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    namespace, printed = {}, []
    for language, block in BLOCK.findall(page):
        if language == "python":
            exec(block, namespace)
        elif language == "text":  # a part of the last output
            assert f"\n{block}" in printed[-1], printed[-1]
        else:
            for arguments, shown, code in STEP.findall(block):
                printed.append(command(*shlex.split(arguments), code=int(code or 0)).stdout)
                assert re.fullmatch(as_pattern(shown), printed[-1]), printed[-1]
    assert len(printed) == page.count("$ rulekit") > 0
