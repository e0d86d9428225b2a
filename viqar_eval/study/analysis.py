"""`analyse_study`: from the raters' files to the papers' tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.files import RATED_FILE, StrPath, atomic_write, check_outputs
from viqar_eval.report.grid import Grid
from viqar_eval.stats.intervals import Estimate
from viqar_eval.stats.resampling import Resampling
from viqar_eval.study import evidence, turing
from viqar_eval.study.judgements import Figures, Judgement, by_sample
from viqar_eval.study.key import KEY_FILE, RATINGS_FOLDER, Export, Key, latest_exports, load_key


@dataclass(frozen=True, repr=False)
class Analysis(Tabular):
    """`analysis["answer-grammar", "my-model", "mean"].value` is a figure; `to_frame()` gives them all."""

    raters: int
    screens: int
    """How many were finished, by all raters together."""
    figures: Figures
    grids: list[Grid]
    notes: list[str]

    def __getitem__(self, key: tuple[str, str, str]) -> Estimate:
        return self.figures[key]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        sizes = {"raters": self.raters, "screens": self.screens}
        return {"format": JSON_FORMAT, **sizes, "figures": self.to_records(), "notes": self.notes}

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"measure": measure, "system": system, "statistic": statistic, **asdict(estimate)}
            for (measure, system, statistic), estimate in self.figures.items()
        ]


def analyse_study(
    study: StrPath, *ratings: StrPath, rated: StrPath | None = None, resamples: int = 1000, seed: int = 0
) -> Analysis:
    """Unblind the ratings of a study, and tabulate them as its paper does.

    Args:
        study: The folder that `make_study` wrote.
        ratings: The files that raters saved, or folders of them; by default, the study's `ratings` folder.
        rated: Also write the texts with their ratings here, for `correlate`.
        resamples: Of the bootstrap that gives the agreement its interval.
        seed: Of that bootstrap.
    """
    resampling = Resampling(resamples, seed)
    key = load_key(study)
    folder = Path(study) if Path(study).is_dir() else Path(study).parent
    files = _list_files(ratings or [folder / RATINGS_FOLDER])
    check_outputs([(rated, RATED_FILE)], [study, folder / KEY_FILE, *files])

    notes: list[str] = []
    judgements = [
        each for path, export in latest_exports(files, key, notes) for each in _unblind(path, export, key, notes)
    ]
    if not judgements:
        raise InputError("no rater has finished a screen yet")
    raters = {each.rater for each in judgements}
    if absent := [rater for rater in key.sheets if rater not in raters]:
        notes.append(f"{len(absent)} of {len(key.sheets)} raters have given no ratings: {first_few(absent)}")
    if len(raters) == 1:
        notes.append("with one rater there is no agreement, and the intervals hold for that rater alone")

    analyse = turing.analyse if isinstance(key.samples[0], turing.TuringSample) else evidence.analyse
    figures, grids = analyse(judgements, key.systems, resampling)
    if rated:
        _write_rated(rated, judgements)
    return Analysis(len(raters), len(judgements), figures, grids, notes)


def _list_files(sources: Sequence[StrPath]) -> list[Path]:
    files = []
    for source in map(Path, sources):
        # Hidden files are skipped: macOS leaves a `._` twin of each file on a shared drive.
        found = sorted(source.glob("[!.]*.json")) if source.is_dir() else [source]
        if not found:
            raise InputError(f"{source} holds no ratings; put the .json files that the raters saved there")
        files += found
    return files


def _unblind(path: Path, export: Export, key: Key, notes: list[str]) -> list[Judgement[Any]]:
    numbers = key.sheets[export.rater]
    prompts = [key.samples[number].screen().prompts for number in numbers]
    if list(map(len, export.ratings)) != list(map(len, prompts)):
        raise InputError(f"{path}: its screens are not those of {export.rater}'s page")
    for screen, prompt, value in sorted(export.given):
        scale = prompts[screen][prompt].scale
        if not scale.lowest <= value <= scale.highest:
            raise InputError(f"{path}, screen {screen + 1}: {value} is not from {scale.lowest} to {scale.highest}")
    finished = [
        Judgement(export.rater, number, key.samples[number].item, key.samples[number], given)
        for number, values in zip(numbers, export.ratings, strict=True)
        if len(given := [value for value in values if value is not None]) == len(values)
    ]
    if unfinished := len(numbers) - len(finished):
        notes.append(
            f"{export.rater}: {counted(unfinished, 'unfinished screen is', 'unfinished screens are')} left out"
        )
    return finished


def _write_rated(path: StrPath, judgements: Sequence[Judgement[Any]]) -> None:
    with atomic_write(path) as stream:
        for same in by_sample(judgements):
            for part in same[0].sample.rated_parts():
                record = part.record(same[0].item, [each.ratings[part.prompt] for each in same])
                stream.write(msgspec.json.encode(record) + b"\n")
