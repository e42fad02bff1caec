"""PMML predicts as `predict` does, in jpmml-evaluator and read back."""

import shutil

import pandas as pd
import pytest

import awkward
from helpers import component, run

NEW = awkward.frame(1)


def scored_by_jpmml(result, rows, path):
    jpmml = pytest.importorskip("jpmml_evaluator", reason="needs jpmml-evaluator, of the extra 'dev'")
    if not shutil.which("java"):
        pytest.skip("needs Java")
    result.save(path)
    evaluator = jpmml.make_evaluator(str(path), backend="py4j").verify()
    records = (dict(zip(rows, row, strict=True)) for row in rows.to_numpy(object, na_value=None))
    return [evaluator.evaluate(record)["y"] for record in records]


def test_jpmml_predicts_the_same(tmp_path):
    result, rows = awkward.run(), NEW.assign(day=NEW["day"].dt.strftime("%Y-%m-%d")).drop(columns="y")
    assert scored_by_jpmml(result, rows, tmp_path / "model.pmml") == result.rules.predict(NEW).tolist()


@pytest.mark.parametrize("labels", [(2, 7), (False, True)])
def test_jpmml_keeps_the_types_of_labels(tmp_path, labels):
    frame = pd.DataFrame({"x": range(10), "y": [labels[x > 3] for x in range(10)]})
    predicted = scored_by_jpmml(run(frame, "y"), frame[["x"]], tmp_path / "model.pmml")
    assert list(map(repr, predicted)) == list(map(repr, frame["y"].tolist()))


def test_file_reads_it_back(tmp_path):
    first = awkward.run()
    first.save(tmp_path / "model.pmml")
    again = run(awkward.frame(0), "y", component("file", path=tmp_path / "model.pmml"), missing=["?", "-999"])
    assert again.rules.explain(NEW).equals(first.rules.explain(NEW))


def test_ordered_text_and_times(tmp_path):
    result, rows = awkward.timed_run()
    expected = result.rules.predict(result.table).tolist()
    assert scored_by_jpmml(result, rows.drop(columns="y"), tmp_path / "model.pmml") == expected
    again = run(result.table, None, component("file", path=tmp_path / "model.pmml"))
    assert again.rules.predict(result.table).tolist() == expected and len(set(expected)) == 4
