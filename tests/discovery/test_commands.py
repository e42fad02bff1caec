"""A plugin's command behaves as a bundled one does."""

import json
from pathlib import Path

import pytest

from helpers import random_frame

PLUGIN = """
    import sys
    import click, rulekit
    from rulekit.helpers import data_options, report_options

    @click.command()
    @click.argument("data")
    @click.option("--other", help="Another file.")
    @report_options
    @data_options("target", new_rows=True)
    def size(data, other, options, write):
        "Count the rows."
        click.echo("started", err=True)
        {}
        rows = len(rulekit.read_table(data, **options))
        write(rulekit.Document("Size", [f"There are {{rows}} rows."], [], [], {{"rows": rows}}))

    @click.group()
    def tools():
        "Some more."

    tools.add_command(size)

    @rulekit.hookimpl
    def rulekit_commands():
        yield from (size, tools)
"""
SOUND = PLUGIN.format("")


def test_it_is_listed_and_can_be_disabled(install, command, monkeypatch):
    install("more", SOUND)
    assert "Count the rows." in command("--help").stdout
    assert "a command from more 1.2" in command("plugins", "size").stdout
    assert all(flag in command("size", "-h").stdout for flag in ("--where", "--target", "--out", "--debug"))
    assert "Did you mean 'size'?" in command("sizes", code=2).stderr
    assert "Count the rows." not in command("--disable", "more", "--help").stdout
    assert "Disabled: more" in command("size", "data.csv", "--disable", "more", code=1).stderr
    monkeypatch.setenv("RULEKIT_DISABLE", "more/size")
    assert "Disabled: more/size" in command("size", "data.csv", code=2).stderr


@pytest.mark.parametrize("name", [["size"], ["tools", "size"]])
def test_it_takes_data_options_and_writes_any_report(install, command, name):
    install("more", SOUND)
    rows = int((random_frame(0)["size"] > 5).sum())
    said = command(*name, "data.csv", "--where", "size > 5", "--decimal", ".", "--out", "a.json", "--out", "a.html")
    assert f"There are {rows} rows." in said.stdout and "Wrote a.html" in said.stderr
    assert json.loads(Path("a.json").read_text()) == {"rows": rows}
    assert f"There are {rows} rows." in Path("a.html").read_text(encoding="utf-8")
    assert json.loads(command(*name, "data.csv", "--report", "json").stdout) == {"rows": 60}


def test_a_harmful_output_is_refused_before_it_starts(install, command):
    install("more", SOUND)
    files = {"rows.txt": "a,b\n1,2\n", "other.json": "[]", "rules.txt": "IF a = 1 THEN b = 2\n"}
    for name, content in files.items():
        Path(name).write_text(content)
    Path("parts").mkdir()
    for arguments, reason in (
        (["rows.txt", "--out", "rows.txt"], "is an input"),
        (["rows.txt", "--other", "other.json", "--out", "other.json"], "is an input"),
        (["parts", "--out", "parts/a.txt"], "an input folder"),
        (["rows.txt", "--out", "rules.txt"], "holds rules"),
        (["rows.txt", "--out", "nowhere/a.txt"], "no folder"),
        (["rows.txt", "--out", "a.onnx"], "No reporter writes"),
    ):
        said = command("size", *arguments, code=1).stderr
        assert reason in said and "started" not in said
    assert {name: Path(name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("raise rulekit.InputError('That will not do.')", 1, "Error: That will not do.\n"),
        ("1 / 0", 1, "The command 'size' (more 1.2) failed with ZeroDivisionError"),
        ("write('text')", 1, "write takes a rulekit.Document"),
        ("raise OSError('postgresql://me:secret@db/x')", 1, "me:***@db"),
        ("raise click.UsageError('Not so.')", 2, "Error: Not so."),
        ("raise KeyboardInterrupt", 130, "Interrupted."),
        ("sys.exit(3)", 3, "started"),
        ("click.get_current_context().exit(4)", 4, "started"),
        ("list(rulekit.parse_rules('IF size = 3 THEN y = a').new_rows(data, where='size > 5'))", 0, "Note: "),
    ],
    ids=range(9),
)
def test_it_ends_as_a_bundled_one_does(install, command, line, code, said):
    install("more", PLUGIN.format(line))
    printed = command("size", "data.csv", "--out", "a.json", code=code).stderr
    assert said in printed and "Traceback" not in printed and Path("a.json").exists() == (code == 0)
    assert ("Traceback" in command("size", "data.csv", "--debug", code=code).stderr) == (code == 1)


def test_mistakes_in_its_arguments_are_caught_alike(install, command):
    install("more", SOUND)
    assert "--target is given 2 times" in command("size", "data.csv", "--target", "a", "--target", "b", code=2).stderr
    assert "secret" not in command("size", "data.csv", "postgresql://me:secret@db/x", code=2).stderr
