"""The tables that `why` prints."""

from viqar_eval.evaluation.reasons import Account, Accounts
from viqar_eval.report.grid import Grid


def account_grids(result: Accounts) -> list[Grid]:
    grids = []
    for account in result.accounts:
        score = "gave no score" if account.score is None else f"{account.score:.3f}"
        title = f"{account.item.id}, {account.field}: {result.metric} {score}"
        grids.append(_reason(account, title))
    return grids


def _reason(account: Account, title: str) -> Grid:
    texts = [
        ("question", account.item.question),
        *(("reference", text) for text in dict.fromkeys(account.item.references(account.field))),
        ("prediction", account.prediction),
        *(("reason", line) for line in (account.reason or "").splitlines()),
    ]
    return Grid(["", "text"], [[name, text] for name, text in texts if text], title, text_columns=2)
