"""What each figure means, in a plain sentence. It is the same on training rows and on unseen ones."""

ACCURACY = "Accuracy is the share of rows that are given the right class."
FLAG_RATE = "The flag rate is the share of all rows that are flagged."
MEAN_ERROR = "The mean error is how far a prediction is off, on average."


def auc(outcome: object) -> str:
    return f"AUC is the chance that a row with {outcome} is ranked above a row without, where a tie counts half."


def precision(outcome: object) -> str:
    return f"Precision is the share of the flagged rows that have {outcome}."


def recall(outcome: object) -> str:
    return f"Recall is the share of the rows with {outcome} that are flagged."


def r_squared(target: str | None) -> str:
    return f"R² is the share of the variance of {target} that the predictions explain."
