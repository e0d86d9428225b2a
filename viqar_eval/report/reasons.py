"""The tables that `why` prints."""

from viqar_eval.evaluation.reasons import Account, Accounts, SupportAccount
from viqar_eval.metrics.support.verdicts import WEIGHTS, SupportParts
from viqar_eval.report.grid import Grid


def account_grids(result: Accounts) -> list[Grid]:
    grids = []
    for account in result.accounts:
        score = "gave no score" if account.score is None else f"{account.score:.3f}"
        title = f"{account.item.id}, {account.field}: {result.metric} {score}"
        grids.append(_parts(account, title) if isinstance(account, SupportAccount) else _reason(account, title))
    return grids


def _reason(account: Account, title: str) -> Grid:
    texts = [
        ("question", account.item.question),
        *(("reference", text) for text in dict.fromkeys(account.item.references(account.field))),
        ("prediction", account.prediction),
        *(("reason", line) for line in (account.reason or "").splitlines()),
    ]
    return Grid(["", "text"], [[name, text] for name, text in texts if text], title, text_columns=2)


def _parts(account: SupportAccount, title: str) -> Grid:
    header = ["part", "asks", "value", "weight", "adds"]
    remarks = [f"This item {account.reason}."] if account.reason else []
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
        for name, question, value, weight in zip(
            SupportParts._fields, questions, account.verdict.parts, WEIGHTS, strict=True
        )
    ]
    texts = {
        "Question": claim.question,
        "Right answer": claim.answer,
        "Reference": claim.reference,
        "Prediction": claim.prediction,
    }
    quoted = [f"{name}: {text}" for name, text in texts.items() if text]
    return Grid(header, rows, title, [*quoted, *remarks], text_columns=2)
