"""Wording another library's error for a one-line message."""

_LONGEST = 300


def cause_of(error: BaseException) -> str:
    """
    >>> cause_of(OSError("It broke.\\nHere is a page of advice")), cause_of(KeyError())
    ('It broke', 'KeyError')
    """
    return str(error).strip().partition("\n")[0].rstrip(".").removesuffix(": None")[:_LONGEST] or type(error).__name__
