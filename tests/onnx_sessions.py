"""A run's ONNX graph, checked and run on onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from rulekit_plugins.reporters.onnx import Onnx


def tensor_of(cells, kind):
    if kind == "tensor(string)":
        return np.array(["" if pd.isna(cell) else str(cell) for cell in cells], object)
    if cells.dtype.kind == "M":
        cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    return cells.to_numpy(np.float32 if kind == "tensor(float)" else np.float64, na_value=np.nan)


def session_of(run, **options):
    content = run.report(Onnx(**options))
    onnx.checker.check_model(content, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])


def scored(run, rows, **options):
    session = session_of(run, **options)
    results = session.run(None, {each.name: tensor_of(rows[each.name], each.type) for each in session.get_inputs()})
    return {each.name: result.tolist() for each, result in zip(session.get_outputs(), results, strict=True)}
