"""Penn Treebank tokens as pycocoevalcap gets them from Stanford CoreNLP 3.4.1, without Java."""

from viqar_eval.text.ptb.tokeniser import stands_alone, tokenise

__all__ = ["stands_alone", "tokenise"]
