"""Explain a forest with a short scorecard, and check its fidelity on rows that neither has seen.

The data is scikit-learn's copy of Breast Cancer Wisconsin (Wolberg, Street and Mangasarian).
"""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import rulekit

data = load_breast_cancer(as_frame=True)
train, test, labels, _ = train_test_split(data.data, data.target_names[data.target], random_state=0)
forest = RandomForestClassifier(30, random_state=0).fit(train, labels)

run = rulekit.distil(forest, train, "diagnosis", max_rules=6)
fidelity = (run.predict(test) == forest.predict(test)).mean()

print(run)
print(f"The scorecard agrees with the forest on {fidelity:.1%} of {len(test)} further rows.")
