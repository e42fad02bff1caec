"""Input past a stated limit is refused by name, within a cap on memory."""

import os
import sys

import numpy as np
import pandas as pd
import pytest

from helpers import cli

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="memory caps need Linux")]


def refusal(folder, *arguments):
    cap = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))"
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "RULEKIT_THREADS": "2"}
    return cli(*arguments, code=1, cwd=folder, setup=cap, env=environment).stderr


@pytest.mark.parametrize("miner", ["apriori", "eclat"])
@pytest.mark.parametrize("target", [[], ["--target", "y"]])
def test_two_rows_of_thirty_true_columns(tmp_path, miner, target):
    pd.DataFrame(True, range(2), [f"c{i}" for i in range(30)]).assign(y=[0, 1]).to_csv(tmp_path / "d.csv", index=False)
    assert "max_length" in refusal(tmp_path, "run", "d.csv", *target, "--source", f"{miner} max_length=none")


def test_too_many_columns(tmp_path):
    (tmp_path / "d.csv").write_text(",".join(f"c{i}" for i in range(30_000)) + ("\n" + "1," * 29_999 + "1") * 5)
    assert "limit of 20,000. Use 'ignore'" in refusal(tmp_path, "run", "d.csv", "--target", "c0")


def test_too_many_values_or_classes(tmp_path):
    rows = np.arange(240_000)
    pd.DataFrame({"sku": [f"w{i // 2}" for i in rows], "y": rows % 2}).to_csv(tmp_path / "d.csv", index=False)
    assert "limit of 100,000. Leave it out with 'ignore'" in refusal(tmp_path, "run", "d.csv", "--target", "y")
    assert "limit of 200 classes" in refusal(tmp_path, "run", "d.csv", "--target", "sku")


def test_too_large_a_rules_file(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(3 << 30)  # sparse, so it takes no room
    assert "limit of 500 MB" in refusal(tmp_path, "predict", "huge.json", "d.csv")
