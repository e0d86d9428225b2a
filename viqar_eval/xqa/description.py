"""Algorithms 2 and 3 of the XQA paper: a depth-first description of objects and their relations.

The paper's Algorithm 2 sorts by Equation 1, and its Algorithm 3 by the language model alone, which would undo that.
Here Equation 1 orders both. Attributes are not used. Relations come first, as in the paper, so in a rich graph an
object that has none goes unmentioned, however well it scores.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from viqar_eval.xqa.graph import Relation, SceneObject

Term = Relation | SceneObject

RELATIONS_PER_OBJECT = 2
"""The most that the paper's examples give one object. With no limit, a busy object fills the description."""


def describe(relations: Sequence[Relation], objects: Sequence[SceneObject], terms: int) -> list[Term]:
    """The first `terms` terms of the walk. Relations and objects come best first."""
    return list(islice(_walk(relations, objects), terms))


def phrase(terms: Sequence[Term]) -> str:
    """
    >>> from viqar_eval.xqa.graph import Box
    >>> cat, mat, tail, sun = (SceneObject(name, name, Box(0, 0, 9, 9)) for name in ("cat", "mat", "tail", "sun"))
    >>> phrase([Relation(cat, "on", mat), Relation(cat, "has", tail), sun])
    'cat on mat and with tail, sun'
    """
    clauses: list[str] = []
    for before, term in zip([None, *terms], terms, strict=False):
        if isinstance(term, Relation) and isinstance(before, Relation) and term.subject.id == before.subject.id:
            clauses[-1] += f" and {term.tail}"
        else:
            clauses.append(term.text)
    return ", ".join(clauses)


def _walk(relations: Sequence[Relation], objects: Sequence[SceneObject]) -> Iterator[Term]:
    """From the subject of each relation in turn, depth first; then the objects that were never named."""
    outgoing = defaultdict(list)
    for relation in relations:
        outgoing[relation.subject.id].append(relation)

    marked: set[str] = set()
    told: set[Hashable] = set()
    named: list[SceneObject] = []
    stack = [relation.subject.id for relation in reversed(relations)]
    while stack:
        if (current := stack.pop()) in marked:
            continue
        marked.add(current)
        chosen: list[Relation] = []
        for relation in outgoing[current]:
            subject, _, other = relation
            # A pair is told once: not again in reverse, by other names, or of two objects that share these names.
            pair: set[Hashable] = {frozenset((subject.id, other.id)), tuple(sorted((subject.text, other.text)))}
            if subject.id != other.id and told.isdisjoint(pair) and len(chosen) < RELATIONS_PER_OBJECT:
                told |= pair
                chosen.append(relation)
        yield from chosen
        stack += [relation.object.id for relation in reversed(chosen)]
        named += [end for relation in chosen for end in (relation.subject, relation.object)]

    ids, names = {thing.id for thing in named}, {thing.text for thing in named}
    for thing in objects:
        if thing.id not in ids and thing.text not in names:
            names.add(thing.text)
            yield thing
