"""The call shapes of pycocoevalcap, pyciderevalcap and nlg-eval, so that a program needs only another import."""

from viqar_eval.interop.coco import Bleu, Cider, CiderD, COCOEvalCap, Meteor, PTBTokenizer, Rouge, Spice
from viqar_eval.interop.nlg_eval import NLGEval, compute_individual_metrics, compute_metrics

__all__ = [
    "Bleu",
    "COCOEvalCap",
    "Cider",
    "CiderD",
    "Meteor",
    "NLGEval",
    "PTBTokenizer",
    "Rouge",
    "Spice",
    "compute_individual_metrics",
    "compute_metrics",
]
