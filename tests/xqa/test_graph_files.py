import gzip
import json

import pytest

from viqar_eval import InputError
from viqar_eval.xqa import entries
from viqar_eval.xqa.graph import Box
from viqar_eval.xqa.graph_files import GraphFiles

CAT, MAT = {"x": 1, "y": 2, "w": 3, "h": 4}, {"x": 0, "y": 5, "w": 9, "h": 2}
OBJECTS = [{"object_id": 1, "names": ["Cat", "pet"], **CAT}, {"object_id": 2, "names": ["mat"], **MAT}]
RELATIONSHIP = {"predicate": "ON", "subject": {"object_id": 1, "name": "cat", **CAT}, "object": OBJECTS[1]}
FORMATS = {
    "ours": {
        "objects": [{"id": "c", "name": "cat", "box": [1, 2, 3, 4]}, {"id": "m", "name": "mat", "box": [0, 5, 9, 2]}],
        "relations": [{"subject": "c", "predicate": "on", "object": "m"}],
    },
    "relationships.json": [{"image_id": 6, "relationships": []}, {"image_id": 7, "relationships": [RELATIONSHIP]}],
    "scene_graphs.json": [
        {"image_id": 7, "objects": OBJECTS, "relationships": [{"predicate": "ON", "subject_id": 1, "object_id": 2}]}
    ],
    "gqa": {
        "6": {"width": 9, "height": 9, "objects": {}},
        "7": {
            "width": 9,
            "height": 9,
            "objects": {
                "1": {"name": "cat", **CAT, "relations": [{"name": "on", "object": "2"}]},
                "2": {"name": "mat", **MAT, "relations": [{"name": "to the left of", "object": "1"}]},
            },
        },
    },
}


@pytest.fixture(params=["parsed", "indexed"])
def either_way(request, monkeypatch, tmp_path):
    monkeypatch.setenv("VIQAR_EVAL_CACHE", str(tmp_path / "cache"))
    if request.param == "indexed":
        monkeypatch.setattr(entries, "LARGE_FILE", 1)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("mark", "indent"), [("", None), ("\ufeff", 2)])
def test_every_format_gives_the_same_graph(either_way, write, name, mark, indent):
    graph = GraphFiles(write("graph.json", mark + json.dumps(FORMATS[name], indent=indent))).graph("7")
    assert [(each.text, each.box) for each in graph.objects] == [("cat", Box(1, 2, 3, 4)), ("mat", Box(0, 5, 9, 2))]
    assert [(each.text, each.box) for each in graph.relations] == [("cat on mat", Box(0, 2, 9, 5))]


def test_a_relationship_whose_object_visual_genome_lacks_is_left_out(write):
    links = [{"predicate": "on", "subject_id": 1, "object_id": other} for other in (99, 2)]
    path = write("scene_graphs.json", json.dumps([{"image_id": 7, "objects": OBJECTS, "relationships": links}]))
    assert [each.text for each in GraphFiles(path).graph("7").relations] == ["cat on mat"]


def test_gqas_relations_as_its_documentation_shows_them(write):
    cat = {"name": "cat", **CAT, "relations": {"5": {"name": "on", "object": "2"}}}
    path = write("gqa.json", json.dumps({"7": {"objects": {"1": cat, "2": {"name": "mat", **MAT}}}}))
    assert [each.text for each in GraphFiles(path).graph("7").relations] == ["cat on mat"]


def test_json_lines_may_be_zipped(write):
    lines = "".join(json.dumps({"image_id": n, **FORMATS["ours"]}) + "\r\n" for n in ("a", "b"))
    assert len(GraphFiles(write("graphs.jsonl.gz", gzip.compress(lines.encode()))).graph("b").relations) == 1


def test_a_folder_joins_its_files(either_way, write, tmp_path):
    regions = [{"phrase": text, "x": 1, "y": 2, "width": 3, "height": 4} for text in ("A cat. ", " ")]
    write("region_descriptions.json", json.dumps([{"id": 7, "regions": regions}]))
    write("objects.json", json.dumps([{"image_id": 7, "objects": OBJECTS[:1]}]))
    write("relationships.json", json.dumps(FORMATS["relationships.json"]))
    write("image_data.json", json.dumps([{"image_id": 7, "width": 20, "height": 10}]))
    graph = GraphFiles(tmp_path).graph("7")
    assert [each.text for each in (*graph.regions, *graph.objects)] == ["a cat", "cat", "mat"]
    assert graph.size == (20, 10)
    with pytest.raises(InputError, match=r"no scene graph for image '8' \(it has 7\)"):
        GraphFiles(tmp_path).graph("8")


def test_a_large_file_is_indexed_once_and_again_when_it_changes(write, tmp_path, monkeypatch):
    def save(word):
        region = {"phrase": word + ' {"é"}' * 100, "x": 0, "y": 0, "width": 1, "height": 1}
        return write("regions.json", json.dumps([{"id": n, "regions": [region]} for n in range(1000)]))

    monkeypatch.setenv("VIQAR_EVAL_CACHE", str(tmp_path / "cache"))
    path = save("one")
    assert GraphFiles(path).graph("999").regions[0].text.startswith("one")
    (manifest,) = tmp_path.glob("cache/scene-graphs/*/manifest.json")
    written = manifest.stat().st_mtime_ns
    assert GraphFiles(path).graph("0").regions[0].text.startswith("one")
    assert manifest.stat().st_mtime_ns == written
    assert GraphFiles(save("three")).graph("999").regions[0].text.startswith("three")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"image_id": 7, "regions": [', "cut short|truncated"),
        ("[1, 2]", "not a file of scene graphs"),
        ('{"7": 3}', "not a file of scene graphs"),
        ('[{"regions": []}, {"regions": []}]', 'needs an "image_id" of its own'),
        ('{"regions": [{"text": "a cat"}]}', "'a cat' needs a \"box\""),
        ('{"regions": [{"text": "a cat", "box": [1, 2, 3]}]}', r"regions\[0\].box"),
        ('{"regions": [{"box": [1, 2, 3, 4]}]}', 'no "text"'),
        ('{"objects": [{"box": [1, 2, 3, 4]}]}', 'no "name"'),
        ('{"relations": [{"subject": "a", "predicate": "on", "object": "b"}]}', "object 'a', which is not among"),
        ('{"format": 2, "regions": []}', "format"),
    ],
)
def test_faults_are_named(either_way, write, content, message):
    with pytest.raises(InputError, match=rf"graph\.json.*({message})"):
        GraphFiles(write("graph.json", content)).graph("7")


def test_a_folder_without_annotations(tmp_path):
    with pytest.raises(InputError, match=r"region_descriptions\.json"):
        GraphFiles(tmp_path)


def test_the_real_files(either_way, shared):
    folder = shared / "data/visual_genome"
    graphs = list(map(GraphFiles(folder).graph, "12345"))
    assert sum(len(graph.regions) for graph in graphs) == 1278
    assert "crosswalk on road" in [each.text for each in graphs[1].relations]
    gqa = GraphFiles(folder / "gqa/scene_graphs.json")
    assert gqa.graph("2375429").size == (500, 333)
    assert gqa.image_path("2375429") == folder / "gqa/2375429.jpg"
