"""Putting another template in the place of the project's."""

from qtpy.QtWidgets import QWidget

from napari_patchaam.formats.template import Template
from napari_patchaam.project.template_edits import renames_in_order
from napari_patchaam.ui.widgets.basics import check_box, text_label
from napari_patchaam.ui.widgets.forms import FormDialog
from napari_patchaam.ui.workspace import Workspace


class RenameDialog(FormDialog):
    def __init__(self, parent: QWidget, renames: dict[str, str]) -> None:
        super().__init__(parent, "Use the template", "Use it")
        pairs = [f"{old}  →  {new}" for old, new in renames.items()]
        listed = "\n".join(pairs if len(pairs) <= 6 else [*pairs[:4], "…", pairs[-1]])
        self.keep = check_box("They are the same: keep their points", lambda _: None)
        self.keep.setChecked(True)
        self.lay_out(text_label(f"It has landmarks like yours, under other names.\n\n{listed}\n"), self.keep)


def use_template(workspace: Workspace, parent: QWidget, template: Template) -> None:
    """If it may be the present one under other names, the user says whether it is."""
    if (project := workspace.state.project) is None:
        return
    if "objects_per_image" not in template.model_fields_set:
        template = template.changed(objects_per_image=project.template.objects_per_image)

    def use(renames: dict[str, str]) -> None:
        with workspace.messages.reporting():
            dropped = len(set(project.template.landmarks).difference(template.landmarks, renames))
            workspace.tools.use_default()
            project.set_template(template, renames)
            if dropped:
                text = f"Landmarks that this template lacks are set aside ({dropped}). Undo brings them back."
                workspace.messages.say(text)

    if renames := renames_in_order(project.template, template):
        dialog = RenameDialog(parent, renames)
        dialog.accepted.connect(lambda: use(renames if dialog.keep.isChecked() else {}))
        dialog.open()
    else:
        use({})
