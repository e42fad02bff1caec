"""ARFF files, as Weka reads them."""

import pytest

from rulekit import InputError, read_table


@pytest.fixture
def read(tmp_path):
    def table(kind, *rows, **options):
        head = ["% generated", "@RELATION 'my rows'", f"@Attribute 'x 1' {kind} % a remark", "@attribute y {a, b}"]
        (tmp_path / "data.arff").write_text("\r\n".join([*head, "", "@DATA", *rows]), encoding="utf-8")
        return read_table(tmp_path / "data.arff", "y", **options)

    return table


@pytest.mark.parametrize(
    ("kind", "rows", "levels"),
    [
        ("numeric", ["1 a", "2.5\tb"], (1, 2.5)),
        ("REAL [0, 5]", ["1.234,a % note", "% 7,a", "2,b,"], (1.234, 2)),
        ("integer", ["{1 a}", "{0 3, 1 b}"], (0, 3)),
        ("numeric", ["{}", "{0 ?, 1 b}"], (0,)),
        ("string", ["'1.10',a", "'1.1',b"], ("1.1", "1.10")),
        ("string", [r"'it\'s, 5%',a", '"?" , b'], ("?", "it's, 5%")),
        ("{'two words',x}", ["'two words',a", "x,b"], ("two words", "x")),
        ('date "yy-MM-dd"', ["24-01-31,a", "23-02-15,b"], ("2023-02-15", "2024-01-31")),
        ("date \"dd MMM yyyy 'at' HH:mm\"", ["'02 Jan 2024 at 09:30',a", "?,b"], ("2024-01-02T09:30:00",)),
        ("date", ["2024-01-02T00:00:00,a", "2024-01-03T10:00:00,b"], ("2024-01-02", "2024-01-03T10:00:00")),
        ("date HH:mm", ["09:30,a", "17:00,b"], ("09:30:00", "17:00:00")),
    ],
)
def test_cells(read, kind, rows, levels):
    table = read(kind, *rows)
    assert (table.column("x 1").levels, table.labels.tolist()) == (levels, [0, 1])


def test_the_weights_of_rows(read):
    rows = "1,a,{5}", "2,b", "{0 3, 1 b}, {0.5}"
    assert (read("numeric", *rows).weights.tolist(), read("numeric", *rows).features) == ([5, 1, 0.5], ("x 1",))
    assert read("numeric", *rows[:2], count="instance_weight").effective_rows == 6


@pytest.mark.parametrize(
    ("kind", "row", "message"),
    [
        ("numeric", "1", "line 7: 1 cell where there are 2 attributes"),
        ("numeric", "one,a", "line 7: in 'x 1', 'one' is not a number"),
        ("numeric", "1,c", "'c' is not among the declared values"),
        ("numeric", "{5 1}", "not the index of an attribute"),
        ("string", "'open,a", "never closed"),
        ('date "yyyy-MM-dd"', "31/01/2024,a", "does not fit the date pattern"),
        ("relational", "1,a", "line 3: the type 'relational'"),
    ],
)
def test_a_damaged_file_names_the_line(read, kind, row, message):
    with pytest.raises(InputError, match=message):
        read(kind, row)
