def word_recall(prediction: str, references: list[str]) -> float:
    """The largest share of a reference's words that the prediction has."""
    predicted = set(prediction.lower().split())
    wanted = [set(reference.lower().split()) for reference in references]
    return max(len(words & predicted) / len(words) for words in wanted)
