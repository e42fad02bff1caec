"""Run by proofs.py under a Python that has CORELS: prints the objective and the seconds of one fit."""

import sys
import time

import numpy as np
from corels import CorelsClassifier

path, c, nodes = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
table = np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.uint8)
rows, labels = table[:, :-1], table[:, -1]
model = CorelsClassifier(c=c, max_card=2, min_support=0.01, n_iter=nodes, verbosity=[])
started = time.perf_counter()
model.fit(rows, labels)
seconds = time.perf_counter() - started
print((model.predict(rows) != labels).sum() + c * len(rows) * (len(model.rl().rules) - 1), seconds)
