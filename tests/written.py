"""Generated rows with gaps, random policies for them in SQL, and what DuckDB makes of those."""

import csv
import datetime
import functools
import io

import duckdb
import numpy as np
import openpyxl
import pyarrow as pa

JOBS = ["fixed", "Fixed", "part time", "partner", "O'Neil", "50%", "a_b", "a.b"]
ACTIONS = ["APPROVE", "REFER", "DECLINE"]


@functools.cache
def applicants(rows=400, seed=0):
    """As an Arrow table. `bad` is a target."""
    rng, start = np.random.default_rng(seed), datetime.date(2023, 12, 20)

    def gappy(cells):
        return pa.array([None if rng.random() < 0.12 else cell for cell in cells])

    def days(most):
        return gappy([start + datetime.timedelta(int(each)) for each in rng.integers(0, most, rows)])

    amount = rng.integers(0, 12, rows) * 10
    return pa.table(
        {
            "amount": gappy(amount.tolist()),
            "price": gappy((rng.integers(0, 12, rows) * 10).tolist()),
            "years in job": gappy(rng.integers(-2, 9, rows).tolist()),
            "rate": gappy((rng.integers(0, 16, rows) / 8).tolist()),
            "job": gappy(rng.choice(JOBS, rows).tolist()),
            "last_job": gappy(rng.choice(JOBS[:4], rows).tolist()),
            "opened": days(90),
            "closed": days(120),
            "member": gappy((rng.random(rows) < 0.5).tolist()),
            "bad": np.where(rng.random(rows) < 0.1 + amount / 250, "yes", "no"),
        }
    )


def frame(rows=400, seed=0):
    return applicants(rows, seed).to_pandas()


def random_test(rng, depth=2):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def number():
        return pick("amount", "price", '"years in job"', "rate")

    def text():
        return "'" + pick(*JOBS, "FIXED").replace("'", "''") + "'"

    if depth and rng.random() < 0.6:
        parts = [random_test(rng, depth - 1) for _ in range(rng.integers(2, 4))]
        return pick("", "", "NOT ") + "(" + pick(" AND ", " AND ", " OR ").join(parts) + ")"
    op, no = pick("<", "<=", ">", ">=", "=", "<>"), pick("", "NOT ")
    return pick(
        f"{number()} {op} {pick(0, 1, 0.5, 30, 60)}",
        f"{pick(1, 40)} {op} {number()}",
        f"{number()} {no}BETWEEN 1 AND 50",
        f"{number()} {no}IN (0, 1, 20)",
        f"{pick(number(), 'job', 'opened', 'amount - price')} IS {no}NULL",
        f"{number()} {op} {number()}",
        f"{number()} / NULLIF({number()}, 0) {op} {pick(0.5, 1, 2)}",
        f"amount {op} price * {pick(1.1, 0.7, 2)}",
        f"ABS(amount - price) + 2 * rate {op} {pick(20, 41)}",
        f"-({number()} - 3) {op} 1",
        f"COALESCE({number()}, {pick(0, 99, 'price')}) {op} 10",
        f"job {pick('=', '<>')} {text()}",
        f"job {no}IN ({text()}, {text()})",
        f"job {op} last_job",
        f"job {pick('<', '>=')} 'g'",
        f"job {no}{pick('LIKE', 'ILIKE')} {pick(*map(repr, ['part%', '%ixed', 'a_b', 'F%', '%.%']))}",
        f"job {no}LIKE '%!%' ESCAPE '!'",
        f"{pick('LOWER', 'UPPER')}(job) {pick('=', '<>')} {text()}",
        f"opened {op} {pick('', 'DATE ')}'2024-01-15'",
        f"closed - opened {op} {pick(0, 30)}",
        f"DATEDIFF('day', opened, closed) {op} 10",
        f"opened + {pick('30', 'INTERVAL 30 DAY')} {op} closed",
        f"{no}member",
        f"(amount > 40) IS {no}TRUE",
        f"job IS {no}DISTINCT FROM {pick(text(), 'last_job')}",
    )


def random_policy(seed, rules=6):
    """Lines of an id, a condition and an action. Most end with a default."""
    rng = np.random.default_rng(seed)
    tests = [f"{random_test(rng)} AND {random_test(rng, 1)}" for _ in range(rules)]
    lines = [(f"R{number}", test, str(rng.choice(ACTIONS))) for number, test in enumerate(tests, 1)]
    return lines if seed % 4 == 3 else [*lines, ("R99", "ELSE", "APPROVE")]


def as_case(lines, outcome=2):
    branches = (
        f"  {'ELSE' if line[1] == 'ELSE' else f'WHEN {line[1]} THEN'} '{line[outcome]}'  -- {line[0]}\n"
        for line in lines
    )
    return f"CASE\n{''.join(branches)}END"


def as_csv(lines, header=("id", "if", "action"), **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([header, *lines])
    return text.getvalue()


def save(path, lines, header=("id", "if", "action")):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for line in [header, *lines]:
            book.active.append(line)
        book.save(path)
    else:
        path.write_bytes((as_case(lines) if path.suffix == ".sql" else as_csv(lines, header)).encode())
    return path


def by_duckdb(lines, rows):
    """Each row's action, and the id of its rule."""
    query = f"SELECT {as_case(lines)}, COALESCE({as_case(lines, 0)}, 'default') FROM rows"
    return duckdb.connect().from_arrow(rows).query("rows", query).fetchall()


def answers(explained):
    cells = explained[["prediction", "rule"]].astype(object)
    return list(cells.where(cells.notna(), None).itertuples(index=False, name=None))
