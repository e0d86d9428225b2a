"""The tables that `why` prints."""

from viqar_eval.evaluation.support_parts import Account, Accounts
from viqar_eval.metrics.support.verdicts import WEIGHTS, Parts
from viqar_eval.report.grid import Grid


def account_grids(result: Accounts) -> list[Grid]:
    return [_grid(account) for account in result.accounts]


def _grid(account: Account) -> Grid:
    title = f"{account.item.id}, {account.field}: support {account.score:.3f}"
    header = ["part", "asks", "value", "weight", "adds"]
    remarks = [f"This item {remark}." for remark in account.remarks]
    if account.verdict is None:
        return Grid(header, [], title, remarks, text_columns=2)

    claim = account.verdict.claim
    questions = [
        "Does it justify the right answer?" if claim.answer else "Does it agree with the reference?",
        "Does it follow from the known texts?",
        "Is it about the same things?",
    ]
    rows = [
        [name, question, f"{value:.3f}", f"{weight:.2f}", f"{value * weight:.3f}"]
        for name, question, value, weight in zip(Parts._fields, questions, account.verdict.parts, WEIGHTS, strict=True)
    ]
    texts = {
        "Question": claim.question,
        "Right answer": claim.answer,
        "Reference": claim.reference,
        "Prediction": claim.prediction,
    }
    quoted = [f"{name}: {text}" for name, text in texts.items() if text]
    return Grid(header, rows, title, [*quoted, *remarks], text_columns=2)
