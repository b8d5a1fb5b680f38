"""The paragraph for a paper's methods, and the papers that it cites."""

from collections.abc import Sequence
from importlib.metadata import version

from napari_patchaam.core.image.image import Plane
from napari_patchaam.formats.definitions import OF_VERTEBRAE
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.export.tables import ExportedCase
from napari_patchaam.project.groups.comparison import ShapeComparison
from napari_patchaam.project.store.snapshot import Snapshot

PAPERS = {
    "wilms": "Wilms M, Handels H, Ehrhardt J. Representative patch-based active appearance models generated from small "
    "training populations. MICCAI 2017.",
    "zhang": "Zhang Q, Bhalerao A, Helm E, Hutchinson C. Active shape model unleashed with multi-scale local "
    "appearance. ICIP 2015.",
    "shrout": "Shrout PE, Fleiss JL. Intraclass correlations: uses in assessing rater reliability. Psychol Bull 1979.",
    "bland": "Bland JM, Altman DG. Statistical methods for assessing agreement between two methods of clinical "
    "measurement. Lancet 1986.",
}
_PRESETS = {
    "asm": "a constrained local model, with a locality prior {wilms} and a closed-form step {zhang}",
    "paper-asm": "an active shape model with multi-scale local appearance {zhang}",
}
_OTHER_PRESETS = "a patch-based active appearance model {wilms}"


class Citations(dict[str, str]):
    """Numbers the papers in the order in which they are first asked for."""

    def __missing__(self, paper: str) -> str:
        self[paper] = f"[{len(self) + 1}]"
        return self[paper]


def methods(
    snapshot: Snapshot, rows: Sequence[ExportedCase], shapes: ShapeComparison | None, agreement: bool, folds: int
) -> tuple[str, list[str]]:
    """Of the objects in statistics. `folds` is 0 if accuracy was not measured."""
    settings, template, cited = snapshot.settings, snapshot.template, Citations()
    options = "".join(f", {name} = {value}" for name, value in settings.options.items())
    model = _PRESETS.get(settings.preset, _OTHER_PRESETS).format_map(cited) + f" (preset {settings.preset}{options})"
    accepted = [row for row in rows if row.details.status is Status.ACCEPTED]
    imported = sum(row.details.as_imported for row in accepted)
    proposed = sum(bool(row.details.proposed_by) and not row.details.as_imported for row in accepted)
    origins = {
        "were imported from landmark files": imported,
        "were placed by hand": len(accepted) - imported - proposed,
        "were proposed by the model and then checked": proposed,
        "are predictions that no one has accepted": len(rows) - len(accepted),
    }
    shares = [f"{'all' if count == len(rows) else count} {how}" for how, count in origins.items() if count]
    sentences = [
        f"Each marking has {len(template.landmarks)} landmarks, and was measured with napari-patchaam "
        f"{version('napari-patchaam')} (napari {version('napari')}).",
        f"Of {len(rows)} markings, {_joined(shares)}.",
        f"The model was {model}.",
        *_lengths(rows),
    ]
    if any(each.kind in OF_VERTEBRAE for each in template.measurements):
        sentences.append(
            "The Cobb angle was the largest between the upper endplate of one vertebra and the lower endplate of one "
            "below it."
        )
    if shapes:
        sliding = ", with semilandmarks between key points" if shapes.settings.slide else ""
        sentences.append(f"Shapes were aligned by generalised Procrustes analysis{sliding}.")
    if shapes and shapes.test:
        size = ", allowing for centroid size" if shapes.settings.size else ""
        sentences.append(
            f"Groups by {shapes.settings.by} were compared on Procrustes distance with {shapes.test.permutations:,} "
            f"permutations, counting each patient once{size}."
        )
    if agreement:
        sentences.append(
            "Agreement is given as ICC(2,1) {shrout}, and as bias with its 95% limits {bland}.".format_map(cited)
        )
    if folds:
        sentences.append(
            f"The model's accuracy was measured by {folds}-fold cross-validation, with each patient in one fold."
        )
    return " ".join(sentences), [PAPERS[paper] for paper in cited]


def _lengths(rows: Sequence[ExportedCase]) -> list[str]:
    kinds = {
        "in pixels" if each.unit == "px" else f"in {each.unit}" + f" {each.plane}" * (each.plane is not Plane.UNSTATED)
        for each in (row.calibration for row in rows)
    }
    return [f"Lengths are {' or '.join(sorted(kinds))}."]


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
