"""pycocoevalcap's and nlg-eval's call shapes, so that changing an import removes Java and Theano."""

from viqar_eval.interop.coco import Bleu, Cider, COCOEvalCap, Meteor, PTBTokenizer, Rouge
from viqar_eval.interop.nlg_eval import NLGEval, compute_individual_metrics, compute_metrics

__all__ = [
    "Bleu",
    "COCOEvalCap",
    "Cider",
    "Meteor",
    "NLGEval",
    "PTBTokenizer",
    "Rouge",
    "compute_individual_metrics",
    "compute_metrics",
]
