"""What can be typed of a case. The case list's columns and menu, and the Groups tab's form, all come from these."""

from collections.abc import Sequence
from dataclasses import dataclass

from qtpy.QtWidgets import QInputDialog, QWidget

from napari_patchaam.project.project import Project


@dataclass(frozen=True)
class CaseField:
    """A covariate, unless it is one of the three below."""

    title: str
    hint: str = ""
    question: str = "Its value for the selected cases:"

    def is_in_use(self, project: Project) -> bool:
        if self is PATIENT:
            return any(project.summary(id).group for id in project.ids)
        if self in (NOTE, EXCLUSION):
            return any(facts.note if self is NOTE else facts.exclusion for facts in project.study.cases.values())
        return True

    def read(self, project: Project, id: str) -> str:
        if self is PATIENT:
            return project.summary(id).group or ""
        if self is NOTE:
            return project.note(id)
        if self is EXCLUSION:
            return project.exclusion(id) or ""
        return project.covariates(id).get(self.title, "")

    def write(self, project: Project, ids: Sequence[str], text: str) -> None:
        if self is PATIENT:
            project.set_patient(ids, text)
        elif self is NOTE:
            project.set_note(ids, text)
        elif self is not EXCLUSION:
            project.set_covariates(ids, {self.title: text})
        elif text.strip():
            project.exclude(ids, text)
        else:
            project.include(ids)


PATIENT = CaseField(
    "Patient",
    "if they have several images",
    "One patient's images stay together in evaluation, and count once in a test.\nPatient:",
)
NOTE = CaseField("Note", question="A note on the selected cases:")
EXCLUSION = CaseField("Exclusion", "a reason to exclude it", "Excluded cases take no part in statistics.\nReason:")


def fields_of(project: Project) -> list[CaseField]:
    """None in a blind round, where a diagnosis or a note would give the case away."""
    return [] if project.blind else [PATIENT, *map(CaseField, project.covariate_names), NOTE, EXCLUSION]


def ask(parent: QWidget, title: str, question: str, text: str = "") -> str | None:
    """None if the user cancels. The `question` may be read as markup, so the user's own words go in the `title`."""
    answer, agreed = QInputDialog.getText(parent, title, question, text=text)
    return answer.strip() if agreed else None


def menu_text(text: str) -> str:
    return text.replace("&", "&&")
