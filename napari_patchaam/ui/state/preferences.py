"""What is remembered for the user from one start to the next."""

from qtpy.QtCore import QSettings


def preferences() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "napari-patchaam", "docks")
