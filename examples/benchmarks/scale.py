"""The default chain on generated tables of 30 columns beside two peers, and `predict`'s memory on long files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import alone, generated_table, peak_megabytes, timed
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import rulekit


def write_table(rows, path):
    generated_table(rows, 20, 10).to_csv(path, index=False)


def default_chain(path):
    """From the CSV file to the list."""
    rulekit.Chain(selectors="orl time_limit=600").run(generated_table(500, 20, 10), "y", quiet=True)  # compiles
    run, seconds = timed(lambda: rulekit.Chain().run(path, "y", quiet=True))
    run.save(path.with_suffix(".json"))
    megabytes, unseen = peak_megabytes(), generated_table(100_000, 20, 10, seed=1)
    return seconds, megabytes, len(run.rules), (run.rules.predict(unseen) == unseen["y"]).mean()


def chain_on_frame(rows):
    """From a DataFrame to the list. The peak memory includes the frame."""
    rulekit.Chain(selectors="orl time_limit=600").run(generated_table(500, 20, 10), "y", quiet=True)  # compiles
    frame = generated_table(rows, 20, 10)
    return timed(lambda: rulekit.Chain().run(frame, "y", quiet=True))[1], peak_megabytes()


def boosting_on_frame(rows):
    """The peer gets its nominal columns as categories, outside its time."""
    categories = {f"c{i}": "category" for i in range(10)}
    frame, unseen = (generated_table(n, 20, 10, seed).astype(categories) for seed, n in enumerate([rows, 100_000]))
    labels, unseen_labels = frame.pop("y"), unseen.pop("y")
    model, seconds = timed(lambda: HistGradientBoostingClassifier(random_state=0).fit(frame, labels))
    return seconds, model.score(unseen, unseen_labels)


def forest_seconds(path):
    frame = pd.read_csv(path)
    matrix = pd.get_dummies(frame.drop(columns="y")).to_numpy("float32")
    return 20 * timed(lambda: RandomForestClassifier(5).fit(matrix, frame["y"]))[1]


def predict_megabytes(model, path):
    process = subprocess.Popen(
        [sys.executable, "-m", "rulekit", "predict", model, path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


if __name__ == "__main__":
    for rows in (100_000, 300_000, 1_000_000):
        (seconds, megabytes), (peer, accuracy) = alone(chain_on_frame, rows), alone(boosting_on_frame, rows)
        print(
            f"{rows:,} rows in a DataFrame: {seconds:.1f} s, {megabytes:.0f} MB, {seconds / peer:.2f} of "
            f"HistGradientBoostingClassifier's {peer:.1f} s; it has {accuracy:.1%} on unseen rows",
            flush=True,
        )

    with tempfile.TemporaryDirectory() as name:
        times, path = [], Path(name) / "table.csv"
        for rows in (100_000, 1_000_000):
            alone(write_table, rows, path)
            seconds, megabytes, rules, accuracy = alone(default_chain, path)
            times.append(seconds)
            print(
                f"{rows:,} rows: {seconds:.1f} s, {megabytes:.0f} MB, {rules} rules, {accuracy:.1%} on unseen rows",
                flush=True,
            )
        peer = alone(forest_seconds, path)
        print(
            f"ten times the rows take {times[1] / times[0]:.1f} times as long, "
            f"{times[1] / peer:.3f} of the forest's {peer:.0f} s",
            flush=True,
        )

        header, body = generated_table(100_000, 5, 3).to_csv(index=False).split("\n", 1)
        path.write_text(f"{header}\n{body}")
        rulekit.Chain().run(path, "y", quiet=True).save(path.with_suffix(".json"))
        for repeats in (10, 100):
            with path.open("w") as file:
                file.writelines([f"{header}\n", *[body] * repeats])
            megabytes, seconds = timed(lambda: alone(predict_megabytes, path.with_suffix(".json"), path))
            print(f"predict, {100_000 * repeats:,} rows: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)
