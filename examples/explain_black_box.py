"""Explain a forest with a short list, and measure fidelity on rows that neither has seen.

The data is scikit-learn's copy of Breast Cancer Wisconsin (Wolberg, Street and Mangasarian).
"""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import rulekit
from rulekit_plugins.sources.trees import Trees

data = load_breast_cancer(as_frame=True)
train, test, labels, _ = train_test_split(data.data, data.target_names[data.target], random_state=0)
forest = RandomForestClassifier(random_state=0).fit(train, labels)

# The target is what the forest says, so accuracy is fidelity.
chain = rulekit.Chain([Trees(model=forest)], ["rrs", "orl"])
run = chain.run(train.assign(forest_says=forest.predict(train)), target="forest_says")
fidelity = (run.rules.predict(test) == forest.predict(test)).mean()

print(run.report())
print(f"The list agrees with the forest on {fidelity:.1%} of {len(test)} unseen rows.")
