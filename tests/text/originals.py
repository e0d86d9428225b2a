"""Runs the two Java originals, many texts to a call."""

import re
import subprocess
import zipfile
from importlib.util import find_spec
from pathlib import Path

PYCOCOEVALCAP = Path(next(iter(find_spec("pycocoevalcap").submodule_search_locations)))
STANFORD_JAR = PYCOCOEVALCAP / "tokenizer" / "stanford-corenlp-3.4.1.jar"
METEOR_JAR = PYCOCOEVALCAP / "meteor" / "meteor-1.5.jar"

# The tokeniser looks past the end of a line. This line keeps texts apart, and spoils a tag left open in one.
SEPARATOR = "zz\"z'z"


def ptb_tokens(texts):
    from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

    lines = [line for text in texts for line in (re.sub(r"\s", " ", text), _next_line(text))]
    output = _run(STANFORD_JAR, ["edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"], lines)
    return [[token for token in _words(line) if token not in PUNCTUATIONS] for line in output[::2]]


def meteor_tokens(texts):
    lines = [re.sub("[\r\n]", " ", text) for text in texts]
    output = _run(METEOR_JAR, ["edu.cmu.meteor.util.Normalizer", "en", "true"], lines)
    return [_words(line.lower()) for line in output]


def language_independent_meteor(predictions, references, folder):
    """The item scores, then the corpus score. Every item has the same number of references."""
    files = {folder / "predictions": predictions, folder / "references": [text for each in references for text in each]}
    for path, lines in files.items():
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    options = ["-l", "other", "-lower", "-r", str(len(references[0]))]
    output = "\n".join(_java(METEOR_JAR, ["Meteor", *files, *options]))
    return [float(value) for value in re.findall(r"(?:Segment \d+|Final) score:\s+(\S+)", output)]


def meteor_prefix_lines():
    with zipfile.ZipFile(METEOR_JAR) as jar:
        return jar.read("nonbreaking/english.prefixes").decode().splitlines()


def _next_line(text):
    """After a final small letter and dot, we follow what the original does when a sentence comes next."""
    return f"The {SEPARATOR}" if re.search(r"(^|\s)[a-z]\.\s*$", text) else SEPARATOR


def _run(jar, arguments, lines):
    output = _java(jar, arguments, lines)
    assert len(output) == len(lines)
    return output


def _java(jar, arguments, lines=()):
    command = ["java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-Duser.language=en", "-cp", jar]
    given = "".join(f"{line}\n" for line in lines).encode()
    result = subprocess.run([*command, *arguments], input=given, capture_output=True, check=True)
    return re.split("\r?\n", result.stdout.decode())[:-1]


def _words(line):
    return [word for word in line.split(" ") if word]
