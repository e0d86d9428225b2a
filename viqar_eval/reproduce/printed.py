"""The values printed in "Beyond VQA" (Dua, Kancheti and Balasubramanian, 2021). None of them was measured here."""

_TABLE_1_AND_2 = ("vqa-baseline", "baseline", "q+i+c", "q+i", "q+c", "refine-0", "refine-2")
_SCORES = {
    "use": (0.419, 0.410, 0.455, 0.454, 0.440, 0.453, 0.430),
    "infersent": (0.370, 0.400, 0.438, 0.442, 0.426, 0.434, 0.421),
    "embedding-average": (0.838, 0.840, 0.846, 0.853, 0.845, 0.850, 0.840),
    "vector-extrema": (0.474, 0.444, 0.493, 0.483, 0.475, 0.482, 0.462),
    "greedy-matching": (0.662, 0.633, 0.672, 0.661, 0.657, 0.659, 0.639),
    "meteor": (0.107, 0.095, 0.116, 0.104, 0.103, 0.101, 0.090),
    "skipthought": (0.430, 0.359, 0.436, 0.387, 0.385, 0.384, 0.375),
    "rouge-l": (0.259, 0.206, 0.262, 0.232, 0.236, 0.234, 0.198),
    "cider": (0.364, 0.158, 0.455, 0.310, 0.298, 0.314, 0.197),
    "bertscore": (0.877, 0.860, 0.879, 0.867, 0.868, 0.868, 0.861),
}
_TABLE_S1 = ("q+i+c", "q+i", "q+c")
_PERCENTAGES = {
    ("answer", "infersent"): (34.90, 34.73, 30.50),
    ("rationale", "infersent"): (31.78, 31.47, 27.99),
    ("overall", "infersent"): (11.91, 11.68, 9.17),
    ("answer", "use"): (34.56, 34.70, 30.15),
    ("rationale", "use"): (30.81, 30.57, 27.57),
    ("overall", "use"): (11.13, 11.17, 8.56),
}

PRINTED: dict[tuple[str, str, str], float] = {
    **{
        (system, "mean", metric): value
        for metric, values in _SCORES.items()
        for system, value in zip(_TABLE_1_AND_2, values, strict=True)
    },
    **{
        (system, *key): value / 100
        for key, values in _PERCENTAGES.items()
        for system, value in zip(_TABLE_S1, values, strict=True)
    },
}
"""By system, field and metric."""

PRINTED_LENGTHS = {
    "vcr": {"question": 6.61, "answer": 7.55, "rationale": 16.2},
    "vqa-e": {"question": 6.1, "answer": 1.11, "rationale": 11.1},
    "vqa-x": {"question": 6.13, "answer": 1.12, "rationale": 8.56},
}
