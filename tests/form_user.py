"""Real mouse and key events for the fields of forms."""

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog
from viewer_user import LEFT, wait


def select(user, choice, title):
    """Open a drop-down list, and walk to the entry that starts with `title`."""
    user.reveal(choice)
    assert choice.isVisible() and choice.isEnabled()
    wanted = choice.findText(title, Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchCaseSensitive)
    assert wanted >= 0, f"{title!r} is not offered"
    QTest.mouseClick(choice, LEFT)
    wait(20)
    for key in [Qt.Key.Key_Home, *[Qt.Key.Key_Down] * wanted, Qt.Key.Key_Return]:
        QTest.keyClick(choice.view(), key)
    assert choice.currentIndex() == wanted
    user.settle()


def write(user, field, text):
    user.reveal(field)
    assert field.isVisible() and field.isEnabled()
    QTest.mouseClick(field, LEFT)
    QTest.keyClick(field, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    QTest.keyClicks(field, text)


def unfold(user, panel):
    """Open the section that holds `panel`."""
    if not (heading := panel.parentWidget().heading).isChecked():
        user.push(heading)
    return panel


def answer_file_dialogs(monkeypatch, *paths):
    """The system's file dialogs cannot be driven."""
    names = [str(path) for path in paths]
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (names, ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: names[0])
    for function in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, function, lambda *_: (names[0], ""))
