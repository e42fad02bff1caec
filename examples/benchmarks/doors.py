"""The ways in and out, each beside a peer: reading, scoring, fitting from a file, one row, and the first run.

All but one row are whole commands, with their imports. The two sides take turns, and the medians are shown.
`--earlier` names a checkout of another release, to which starting and the fitted card's AUC are compared.
"""

import argparse
import compileall
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import xgboost
from common import alone, applications, timed
from sklearn.metrics import roc_auc_score

import rulekit
import rulekit_plugins

LOANS = Path(__file__).resolve().parents[1] / "data" / "loans.csv"
SINGLE_ROWS = 2000

READ = "import rulekit; table = rulekit.read_table('rows.csv', 'bad'); [table.column(name) for name in table.names]"
ARROW_READ = "import pyarrow.csv; pyarrow.csv.read_csv('rows.csv')"
DUCKDB = "import duckdb; duckdb.sql(open('{}').read())"
XGBOOST_FIT = """
import pandas, xgboost
rows = pandas.read_parquet('rows.parquet').drop(columns=['id', 'applied'])
bad = rows.pop('bad') == 'yes'
rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude='number'), 'category'))
xgboost.XGBClassifier(enable_categorical=True).fit(rows, bad)
"""


def python(code):
    return [sys.executable, "-c", code]


def command(*words):
    return [sys.executable, "-m", "rulekit", *map(str, words)]


def run(words, tree=None, kernels=None):
    """Its seconds and peak megabytes. With `tree`, that checkout's code runs. `kernels` is numba's cache."""
    settings = {"PYTHONPATH": f"{tree}{os.pathsep}{tree / 'plugins'}"} if tree else {}
    settings |= {"NUMBA_CACHE_DIR": str(kernels)} if kernels else {}
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(words, env=os.environ | settings, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        assert status == 0, output.read().decode()
    return seconds, usage.ru_maxrss / 1024


def compare(job, ours, peer_name, peer, repeats):
    """A process starts with its parent's peak memory, so a small one starts each command."""
    results = [(alone(run, *ours()), alone(run, *peer())) for _ in range(repeats)]
    (seconds, memory), (peer_seconds, peer_memory) = np.median(results, axis=0)
    print(
        f"{job:<22}{seconds:7.2f} s {memory:6.0f} MB   {peer_name:<16}{peer_seconds:7.2f} s {peer_memory:6.0f} MB"
        f"   ratio {seconds / peer_seconds:.2f}",
        flush=True,
    )


def write_inputs(rows, seed):
    frame = applications(rows, seed)  # noqa: F841, since DuckDB finds it by its name
    duckdb.sql("COPY (SELECT * REPLACE (CAST(applied AS DATE) AS applied) FROM frame) TO 'rows.parquet'")
    duckdb.sql("COPY (FROM 'rows.parquet') TO 'rows.csv'")


def write_queries():
    """DuckDB writes the columns of `predict`, and the lines of `match`, from the card's exported SQL."""
    scored = f"SELECT *, {Path('card.sql').read_text()} FROM read_csv('rows.csv', types = {{'bad': 'VARCHAR'}})"
    Path("predict.sql").write_text(f"COPY (SELECT *, NULL AS unfamiliar FROM ({scored})) TO 'peer.csv'")
    rules = rulekit.load_rules("card.json").to_frame()
    of_rule = ", ".join(f'{list(map(str, cells))}[rule] AS "{name}"' for name, cells in rules.items())
    lines = f"""
        SELECT * EXCLUDE (prediction, score, rules, probability_no, probability_yes),
            unnest(CAST(string_split(nullif(rules, ''), ' ') AS INTEGER[])) AS rule
        FROM (SELECT *, row_number() OVER () AS row FROM ({scored}))"""
    Path("match.sql").write_text(f"COPY (SELECT *, {of_rule} FROM ({lines})) TO 'peer.csv'")


def large_table(options):
    fit = command("run", "rows.parquet", "--target", "bad", "--select", "scorecard", "--no-validate", "--out")
    run([*fit, "card.json", "--report", "sql dialect=duckdb path=card.sql"])
    write_queries()
    jobs = {
        "read_table": (python(READ), "pyarrow.csv", python(ARROW_READ)),
        "predict": (
            command("predict", "card.json", "rows.csv", "--out", "ours.csv"),
            "DuckDB",
            python(DUCKDB.format("predict.sql")),
        ),
        "audit": (command("audit", "card.json", "rows.csv"), "read_table", python(READ)),
        "match": (
            command("match", "card.json", "rows.csv", "--out", "ours.csv"),
            "DuckDB",
            python(DUCKDB.format("match.sql")),
        ),
        "scorecard": ([*fit, "card.json"], "XGBoost", python(XGBOOST_FIT)),
    }
    for job, (ours, peer_name, peer) in jobs.items():
        if job in options.only:
            compare(job, lambda ours=ours: [ours], peer_name, lambda peer=peer: [peer], options.repeats)
    cards = {"card.json": None}
    if options.earlier and "scorecard" in options.only:
        cards["earlier.json"] = alone(run, [*fit, "earlier.json"], options.earlier)
    fresh = applications(500_000, options.seed + 1)
    for card, cost in cards.items():
        auc = roc_auc_score(fresh["bad"], rulekit.load_rules(card).predict_proba(fresh)[:, 1])
        print(
            f"AUC of {card} on fresh rows: {100 * auc:.2f}" + (f" ({cost[0]:.1f} s, {cost[1]:.0f} MB)" if cost else "")
        )


def one_row(options):
    """The rows all differ. XGBoost gets them in its quickest form, as arrays with their categories already numbered."""
    frame = applications(20_000, options.seed).drop(columns=["id", "applied"])
    card = rulekit.Chain(selectors=["scorecard"]).run(frame, target="bad", validate=False).rules
    bad = frame.pop("bad") == "yes"
    numbers = frame.apply(lambda cells: cells if cells.dtype.kind in "if" else cells.factorize()[0]).to_numpy(
        np.float32
    )
    booster = xgboost.XGBClassifier().fit(numbers, bad).get_booster()
    sides = {
        "XGBoost": (booster.inplace_predict, [numbers[place : place + 1] for place in range(SINGLE_ROWS)]),
        "predict_one": (card.predict_one, frame.head(SINGLE_ROWS).to_dict("records")),
        "one row as a frame": (card.predict, [frame.iloc[[place]] for place in range(SINGLE_ROWS)]),
    }
    turns = [
        {name: timed(lambda side=side: list(map(*side)))[1] for name, side in sides.items()}
        for _ in range(options.repeats)
    ]
    micros = {name: statistics.median(turn[name] for turn in turns) / SINGLE_ROWS * 1e6 for name in sides}
    peer = micros.pop("XGBoost")
    for name, own in micros.items():
        print(f"{name:<22}{own:7.1f} µs{'':12}{'XGBoost':<16}{peer:7.1f} µs{'':12}ratio {own / peer:.2f}")


def starting(options):
    default_run, caches = command("run", LOANS, "--target", "repaid"), {}

    def side(words, tree, is_cold=False):
        def arguments():
            if is_cold:
                caches[tree] = tempfile.mkdtemp(dir=Path.cwd())
            return words, tree, caches[tree]

        return arguments

    for job, words, is_cold in (
        ("first run", default_run, True),
        ("run again", default_run, False),
        ("--help", command("--help"), False),
    ):
        repeats = options.repeats if is_cold else 3 * options.repeats
        compare(job, side(words, None, is_cold), "earlier release", side(words, options.earlier, is_cold), repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=1, help="0 was used in tuning")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--earlier", type=lambda path: Path(path).resolve())
    large = ["read_table", "predict", "audit", "match", "scorecard"]
    parser.add_argument("--only", nargs="+", choices=[*large, "row", "start"], default=[*large, "row", "start"])
    options = parser.parse_args()
    earlier = [options.earlier / "rulekit", options.earlier / "plugins"] if options.earlier else []
    for folder in (*rulekit.__path__, *rulekit_plugins.__path__, *earlier):
        compileall.compile_dir(folder, quiet=1)  # as pip does, and a checkout may lack
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if set(large) & set(options.only):
            alone(write_inputs, options.rows, options.seed)
            large_table(options)
        if "row" in options.only:
            one_row(options)
        if options.earlier and "start" in options.only:
            starting(options)


if __name__ == "__main__":
    main()
