"""Do rules that `file` imports answer as the tool that made them does? On generated tables.

python examples/benchmarks/importing.py weka /usr/share/java/weka.jar
python examples/benchmarks/importing.py arules Rscript
python examples/benchmarks/importing.py wittgenstein
"""

import argparse
import collections
import contextlib
import io
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import rulekit

HOMES = ["own", "rent, flat", "a=b", "it's (new)", "x: y and z", "größe"]
FILE = rulekit.Registry.discover().find("file").component
BINNED = "meta.FilteredClassifier -F weka.filters.supervised.attribute.Discretize -W weka.classifiers.rules.JRip"
WEKA = {
    "JRip": "rules.JRip",
    "JRip, unpruned": "rules.JRip -P -E",
    "JRip on bins": BINNED,
    "PART": "rules.PART",
    "PART, binary splits": "rules.PART -B",
}
MINE = """
suppressMessages(library(arules))
set.seed(1)
rows <- read.csv("rows.csv", stringsAsFactors = TRUE, na.strings = "", encoding = "UTF-8")
ways <- list(
  "equal counts" = list(), "equal widths" = list(method = "interval", breaks = 5),
  "open ends" = list(breaks = 4, infinity = TRUE, right = TRUE),
  "clusters" = list(method = "cluster"), "clusters, dig.lab 15" = list(method = "cluster", dig.lab = 15))
for (way in names(ways)) {
  binned <- suppressWarnings(discretizeDF(rows, default = modifyList(list(method = "frequency"), ways[[way]])))
  rules <- apriori(transactions(binned), list(support = 0.03, confidence = 0.5), control = list(verbose = FALSE))
  name <- function(form) paste0(way, "@", form)
  writeLines(as.character(quality(rules)$count), paste0(way, ".counts"))
  write(rules, name("spaces"))
  write(rules, name("commas"), sep = ",", quote = FALSE)
  write(rules, name("semicolons"), sep = ";", dec = ",", row.names = FALSE)
  write(rules, name("tabs"), sep = "\\t", col.names = NA)
  write.csv(DATAFRAME(rules), name("frame"))
  write.csv(DATAFRAME(rules, setStart = "", setEnd = "", itemSep = " + "), name("bare"), row.names = FALSE)
  options(width = 500)
  capture.output(inspect(rules, linebreak = TRUE), file = name("inspect"))
}
"""
Checks = Iterator[tuple[str, np.ndarray]]  # what was checked, and for each row or rule whether it agrees


def generated(seed: int, classes: int, gaps: float, count: int = 600) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "ratio": rng.normal(size=count),
            "net income": rng.lognormal(10, 1, count).round(),
            "tenths": rng.normal(size=count).round(1),
            "home type": rng.choice(HOMES, count).astype(object),
            "insured": (rng.random(count) < 0.5).astype(object),
        }
    )
    signal = (rows["ratio"] > 0.3) * rows["home type"].isin(HOMES[1:4]) * 1 + (rows["net income"] > 50_000)
    signal += (rows["tenths"] < -0.5) * rows["insured"].astype(int)
    labels = np.where(rng.random(count) < 0.15, rng.integers(0, classes, count), signal % classes)
    return rows.mask(rng.random(rows.shape) < gaps).assign(y=np.array(["<=50K", "bad: very", "c"])[labels])


def imported(rows: pd.DataFrame, rules: object, target: str | None = "y", **options: str) -> rulekit.RuleSet:
    return rulekit.Chain(FILE(rules=rules, **options)).run(rows, target, quiet=True).rules


def write_arff(rows: pd.DataFrame, path: Path) -> None:
    lines = ["@relation generated"]
    for name, cells in rows.items():
        values = ",".join(f'"{value}"' for value in sorted(set(cells.dropna())))
        lines.append(f'@attribute "{name}" ' + ("numeric" if cells.dtype == float else f"{{{values}}}"))
    body = (",".join("?" if pd.isna(cell) else f'"{cell}"' for cell in row) for row in rows.itertuples(index=False))
    path.write_text("\n".join([*lines, "@data", *body]), encoding="utf-8")


def weka(seed: int, jar: str, folder: Path) -> Checks:
    def printed(learner: str, options: str) -> str:
        name, *own = learner.split()
        java = ["java", "-Dfile.encoding=UTF-8", "-XX:TieredStopAtLevel=1", "-cp", str(Path(jar).resolve())]
        command = [*java, f"weka.classifiers.{name}", *options.split(), *own]
        return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=True).stdout

    rows, new = (generated(each, 2 + seed % 2, 0.05) for each in (seed, seed + 1000))
    both = pd.concat([rows, new], ignore_index=True)
    write_arff(rows, folder / "rows.arff")
    write_arff(both, folder / "both.arff")
    for name, learner in WEKA.items():
        model = imported(rows, printed(learner, "-t rows.arff -no-cv"))
        answers = re.findall(r"^ *\d+ +\d+:.*? (\d+):", printed(learner, "-t rows.arff -T both.arff -p 0"), re.M)
        agrees = model.predict(both) == np.array(sorted(set(rows["y"])))[np.array(answers, int) - 1]
        is_whole = both.notna().all(axis=1).to_numpy()
        yield f"{name}: whole rows", agrees[is_whole]
        yield f"{name}: rows with a missing cell", agrees[~is_whole]


def arules(seed: int, rscript: str, folder: Path) -> Checks:
    rows = generated(seed, 2, 0.05)
    rows.replace({"insured": {True: "TRUE", False: "FALSE"}}).to_csv(folder / "rows.csv", index=False)
    (folder / "mine.R").write_text(MINE, encoding="utf-8")
    subprocess.run([rscript, "mine.R"], cwd=folder, check=True)
    for path in sorted(folder.glob("*@*")):
        way = path.name.partition("@")[0]
        counts = imported(rows, path.read_text(encoding="utf-8"), None).measures["correct"]
        yield f"{way}: counts of rules", counts == np.loadtxt(folder / f"{way}.counts")


def wittgenstein(seed: int, _program: str, _folder: Path) -> Checks:
    from wittgenstein import IREP, RIPPER

    rows, new = (generated(each, 2, 0.05) for each in (seed, seed + 1000))
    both = pd.concat([rows, new], ignore_index=True)
    for learner in (RIPPER(random_state=seed), IREP(random_state=seed)):
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()) as pretty:
            learner.fit(rows, class_feat="y", pos_class="bad: very")
            expected = learner.predict(both)
            learner.out_model()
        for form, rules in {"model": learner, "text": str(learner.ruleset_), "out_model": pretty.getvalue()}.items():
            flagged = imported(rows, rules, positive="bad: very").predict(both) == "bad: very"
            yield f"{type(learner).__name__}, {form}: rows", flagged == expected


def main() -> None:
    tools = {tool.__name__: tool for tool in (weka, arules, wittgenstein)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=tools)
    parser.add_argument("program", nargs="?", help="Weka's jar, or Rscript")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 10), metavar=("FIRST", "END"))
    options = parser.parse_args()
    found = collections.defaultdict(list)
    for seed in range(*options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            for name, agrees in tools[options.tool](seed, options.program, Path(folder)):
                found[name] += agrees.tolist()
    for name, results in found.items():
        print(f"{name}: {sum(results):,} of {len(results):,} agree")


if __name__ == "__main__":
    main()
