"""Rows can be dropped from a file before its cells are typed."""

import numpy as np
import pandas as pd
import pytest

from rulekit.reading.files import DataFile
from rulekit.reading.options import DataOptions


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_cells_of_dropped_rows_are_gone_and_the_others_keep_their_positions(tmp_path, suffix):
    path = tmp_path / f"rows.{suffix}"
    rows = pd.DataFrame({"state": ["live", "test"] * 30, "size": ["junk" if i == 1 else str(i) for i in range(60)]})
    getattr(rows, f"to_{'excel' if suffix == 'xlsx' else suffix}")(path, index=False)

    def live(cells, names):
        assert names == ["state", "size"]
        assert cells("state").tolist() == rows["state"].tolist()
        return np.asarray(cells("state") == "live")

    frame, typed, _ = DataFile(path, DataOptions()).whole(chosen=live)
    assert frame.index.tolist() == frame["size"].astype(int).tolist() == list(range(0, 60, 2))
    assert frame["state"].tolist() == ["live"] * 30
    assert all(cells.texts == ("live",) for cells in typed.values())
