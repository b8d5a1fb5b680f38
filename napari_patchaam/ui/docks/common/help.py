"""The window that lists the mouse gestures, the keys and what the marks mean."""

from html import escape

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QTextBrowser, QWidget

from napari_patchaam.ui.tools.actions import help_tables
from napari_patchaam.ui.widgets.basics import fill

LEGEND = {
    "● in its contour's colour": "Predicted by the model",
    "▲ yellow": "Predicted, and doubtful",
    "■ white": "Pinned by hand: no fit moves it",
    "★": "A key point; white if it is pinned",
    "◆ grey": "Frozen: nothing moves it until its contour is unfrozen",
}


def show_help(parent: QWidget) -> None:
    html = ""
    for title, table in (help_tables() | {"Marks": LEGEND}).items():
        html += f"<h3>{title}</h3><table>"
        for key, text in table.items():
            html += f"<tr><td width=210><b>{escape(key)}</b></td><td>{escape(text)}</td></tr>"
        html += "</table>"
    dialog = QDialog(parent)
    dialog.setWindowTitle("Mouse and keys")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    browser = QTextBrowser()
    browser.setHtml(html)
    fill(dialog, browser)
    dialog.resize(660, 680)
    dialog.show()
