"""What is remembered for the user from one start to the next."""

import uuid

from qtpy.QtCore import QSettings


def preferences() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "napari-patchaam", "docks")


def user_account() -> str:
    """A random name for this user of this computer. Logins such as "admin" are the same on many."""
    stored = preferences()
    if not stored.contains("account"):
        stored.setValue("account", uuid.uuid4().hex)
    return str(stored.value("account"))
