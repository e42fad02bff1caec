"""Files as people save them give the clean file's rules, or a message that names the cause."""

import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import random_frame, run
from rulekit import InputError, read_table

FRAME = (
    random_frame(1, 150)
    .assign(day=pd.date_range("2024-01-01", periods=150)[np.arange(150) * 7 % 150])
    .replace({"red": "röt"})
)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def rules_of(path, **options):
    return run(path, "y", "eclat max_length=2", **options).rules.to_frame()


@pytest.fixture(scope="module")
def expected():
    return rules_of(FRAME)


VARIANTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "bars.txt": FRAME.to_csv(index=False, sep="|"),
    "european.csv": FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted commas.csv": FRAME.to_csv(index=False, decimal=",", date_format="%m/%d/%Y"),
    "all quoted.csv": FRAME.to_csv(index=False, quoting=1),
    "bom.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": "Loans, spring\n\n" + CLEAN,
    "padded title.csv": "Loans,,,,,,\nExported,today,,,,,\n,,,,,,\n" + CLEAN,
    "sep line.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows.csv": "\n".join(["", HEADER, "", *LINES[:9], ",,,,,,", "  ", *LINES[9:], "", ""]),
    "padded.csv": CLEAN.replace(",", " , "),
    "trailing separators.csv": CLEAN.replace("\n", ",,\n"),
    "spelled gaps.csv": FRAME.astype({"size": object, "ratio": object})
    .fillna({"size": "NA", "ratio": "?"})
    .to_csv(index=False),
    "zipped.csv.gz": CLEAN,
}


@pytest.mark.parametrize("name", VARIANTS)
def test_text_files(tmp_path, expected, name):
    content = VARIANTS[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert rules_of(tmp_path / name).equals(expected)


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_another_encoding_is_asked_for(tmp_path, expected, encoding):
    (tmp_path / "data.csv").write_text(CLEAN, encoding=encoding)
    with pytest.raises(InputError, match="'encoding'"):
        read_table(tmp_path / "data.csv")
    assert rules_of(tmp_path / "data.csv", encoding=encoding).equals(expected)


def test_excel(tmp_path, expected):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["this book"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Loans", index=False, startrow=3, startcol=1)
        book.sheets["Loans"]["A1"] = "Loans of the spring"
    assert rules_of(path, sheet="Loans").equals(expected)
    assert "Set 'sheet'" in read_table(path).notes[0]
    with pytest.raises(InputError, match="Did you mean 'Loans'"):
        read_table(path, sheet="loan")
    with pytest.raises(InputError, match="Set 'sheet'"):
        read_table(path, "y")


def test_parquet(tmp_path, expected):
    pytest.importorskip("pyarrow", reason="needs the extra 'parquet'")
    FRAME.to_parquet(tmp_path / "data.parquet")
    assert rules_of(tmp_path / "data.parquet").equals(expected)
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "data.parquet").read_bytes()[:-50])
    with pytest.raises(InputError, match="truncated"):
        read_table(tmp_path / "cut.parquet")


def test_a_missing_package_gives_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (tmp_path / "data.parquet").touch()
    with pytest.raises(InputError, match=r"needs pyarrow\. .* pip install \.$"):
        read_table(tmp_path / "data.parquet")


def test_arff(tmp_path, expected):
    kinds = ["{röt,green,blue}", "string", "integer", "real", "numeric", "{a,b}", 'date "yyyy-MM-dd"']
    head = [f"@attribute {name} {kind}" for name, kind in zip(FRAME, kinds, strict=True)]
    body = FRAME.to_csv(index=False, header=False, na_rep="?")
    (tmp_path / "data.arff").write_text(
        "\n".join(["% generated", "@relation loans", *head, "@data", body]), encoding="utf-8"
    )
    assert rules_of(tmp_path / "data.arff").equals(expected)


def test_baskets(tmp_path):
    (tmp_path / "shop.basket").write_text('milk, bread \n\nmilk,"eggs, large",milk\nbread\n')
    assert read_table(tmp_path / "shop.basket").frame.to_dict("list") == {
        "bread": [True, False, True],
        "eggs, large": [False, True, False],
        "milk": [True, True, False],
    }


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("no yes", ("no", "yes")),
        ("2 7", (2, 7)),
        ("False True", (False, True)),
        ("FALSE TRUE", ("FALSE", "TRUE")),
        ("- +", ("+", "-")),
        ("01 02", ("01", "02")),
        ("0.0 1.0", (0.0, 1.0)),
    ],
)
def test_labels_keep_their_spelling(tmp_path, labels, classes):
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"1,{label}\n" for label in labels.split()))
    assert list(map(repr, read_table(tmp_path / "data.csv", "y").classes)) == list(map(repr, classes))


def test_a_thousand_with_a_point_is_asked_about_among_semicolons(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a;b\n1.234;x\n7;y\n")
    with pytest.raises(InputError, match="'decimal'"):
        read_table(path)
    path.write_text("a;b\n1.234;0,5\n7;2\n")
    assert read_table(path).column("a").levels == (7, 1234)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n".join([HEADER, *LINES[:4], LINES[4] + ",extra", *LINES[5:]]), "line 6: 8 cells where the header has 7"),
        ("\n".join([HEADER, *LINES[:4], "blue,round"]), "line 6: 2 cells"),
        ("\n".join([HEADER[:-4], *LINES]), "line 2: 7 cells where the header has 6"),
        ("\n".join([HEADER, *LINES[:4], HEADER, *LINES]), "line 6: the header is repeated"),
        ("a,b,a\n1,2,3\n", "'a' more than once"),
        ('a,b\n1,2\n3,"cut sh', "line 3: a quote"),
        (gzip.compress(CLEAN.encode())[:-30], "truncated"),
    ],
    ids=range(8),
)
def test_damaged_files_name_the_place(tmp_path, content, message):
    path = tmp_path / ("data.csv" if isinstance(content, str) else "data.csv.gz")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=message):
        read_table(path)


def test_later_pieces_are_read_as_the_first_was(command, tmp_path, monkeypatch):
    monkeypatch.setattr("rulekit.reading.files.CELLS_A_PIECE", 10)
    (tmp_path / "rules.txt").write_text("IF day > 2024-01-20 THEN y = late\nELSE y = early")
    (tmp_path / "new.csv").write_text("day,n\n13/01/2024,1\n25/01/2024,2\n01/02/2024,3\n")
    predicted = pd.read_csv(io.StringIO(command("predict", "rules.txt", "new.csv").stdout))
    assert predicted["prediction"].tolist() == ["early", "late", "late"]
    assert pd.concat(rulekit.match(rulekit.load_rules("rules.txt"), "new.csv"))["row"].tolist() == [2, 3]


def test_a_header_in_another_letter_case(command, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "upper.csv").write_text("\n".join([HEADER.upper(), *LINES]), encoding="utf-8")
    command("run", "clean.csv", "--target", "y", "--out", "model.json")
    clean, upper = (command("predict", "model.json", name).stdout for name in ("clean.csv", "upper.csv"))
    assert clean.splitlines()[1:] == upper.splitlines()[1:]
    again = run("upper.csv", "y", "file path=model.json").rules
    assert (again.target, again.captured.tolist()) == ("Y", rulekit.load_rules("model.json").captured.tolist())


def test_a_sheet_that_holds_some_numbers_as_text(tmp_path):
    cells = {"real": [1.234, 2.5], "thousands": ["45.800", "900"], "commas": ["0,5", "1,25"]}
    pd.DataFrame(cells).to_excel(tmp_path / "book.xlsx", index=False)
    table = read_table(tmp_path / "book.xlsx")
    assert [table.column(name).levels for name in cells] == [(1.234, 2.5), (900, 45800), (0.5, 1.25)]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_byte_order_mark_tells_the_encoding(tmp_path, expected, encoding):
    (tmp_path / "data.txt").write_text(FRAME.to_csv(index=False, sep="\t"), encoding=encoding)
    assert rules_of(tmp_path / "data.txt").equals(expected)


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_row_names_as_r_saves_them(tmp_path, expected, separator):
    FRAME.set_axis(map(str, range(1, 151))).to_csv(tmp_path / "data.txt", index_label=False, sep=separator, quoting=2)
    assert rules_of(tmp_path / "data.txt").equals(expected)


@pytest.mark.parametrize("columns", [list(FRAME), ["colour", "shape", "y"], ["ratio", "size"], ["flag", "flag", "y"]])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_file_with_no_header_is_asked_about(tmp_path, columns, suffix):
    rows, path = FRAME[columns].dropna(), tmp_path / f"data{suffix}"
    (rows.to_csv if suffix == ".csv" else rows.to_excel)(path, index=False, header=False)
    with pytest.raises(InputError, match=r"line 1: this looks like a row of data.*'header'"):
        read_table(path)
    assert read_table(path, header=False).frame.shape == rows.shape


@pytest.mark.parametrize("header", ["0,1,2", "2023,2024,y", "x,7,9"])
def test_numbers_may_name_columns(tmp_path, header):
    (tmp_path / "data.csv").write_text(f"{header}\n0.5,3,1\n1.5,8,0\n")
    assert list(read_table(tmp_path / "data.csv").frame) == header.split(",")


@pytest.mark.parametrize(
    "last",
    [",,{size},,{flag},1,", "Grand total,,,,,a,", "red,round,{size},0.1,{flag},a,2024-01-01"],
)
def test_a_row_of_totals_is_asked_about(tmp_path, last):
    whole = FRAME.dropna()
    (tmp_path / "data.csv").write_text(
        whole.to_csv(index=False) + last.format(**whole[["size", "flag"]].sum()), "utf-8"
    )
    with pytest.raises(InputError, match=r"a row of totals.*'footer'"):
        rules_of(tmp_path / "data.csv")
    assert rules_of(tmp_path / "data.csv", footer=1).equals(rules_of(whole))


def test_a_row_of_totals_with_no_target_is_skipped_as_any_such_row(tmp_path):
    whole = FRAME.dropna()
    (tmp_path / "data.csv").write_text(whole.to_csv(index=False) + f"Total,,{whole['size'].sum()},,,,", "utf-8")
    assert rules_of(tmp_path / "data.csv").equals(rules_of(whole))
    assert f"Skipped 1 of {len(whole) + 1} rows" in read_table(tmp_path / "data.csv", "y").reading_notes[0]


def test_the_first_visible_sheet_is_read(tmp_path, expected):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        FRAME[:9].to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="Loans", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert rules_of(tmp_path / "book.xlsx").equals(expected)
    assert len(read_table(tmp_path / "book.xlsx", sheet="Old")) == 9


def test_a_cell_past_the_limit_names_it(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,a\n" + "w" * 10_000_001 + ",b\n")
    with pytest.raises(InputError, match="line 3: a cell is past the limit of 10,000,000 characters"):
        read_table(tmp_path / "data.csv")


PARQUET_VARIANTS = {
    "index": lambda frame: frame.set_index("day"),
    "index and column": lambda frame: frame.set_index("day", drop=False),
    "half-named index": lambda frame: frame.set_axis(frame.index.to_numpy() ** 2).set_index("day", append=True),
    "categories": lambda frame: frame.astype({"colour": "category", "y": "category"}),
    "nullable": lambda frame: frame.convert_dtypes(),
    "narrow": lambda frame: frame.astype({"ratio": "float32", "size": "float16"}),
    "bytes": lambda frame: frame.assign(colour=frame["colour"].str.encode("utf-8")),
    "zoned": lambda frame: frame.assign(day=frame["day"].dt.tz_localize("UTC")),
    "padded target": lambda frame: frame.rename(columns={"y": "y "}),
}


@pytest.mark.parametrize("name", PARQUET_VARIANTS)
def test_parquet_as_programs_write_it(tmp_path, expected, name):
    pytest.importorskip("pyarrow", reason="needs the extra 'parquet'")
    PARQUET_VARIANTS[name](FRAME).to_parquet(tmp_path / "data.parquet", row_group_size=40)
    assert rules_of(tmp_path / "data.parquet").drop(columns="then").equals(expected.drop(columns="then"))
