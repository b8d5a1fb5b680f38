"""The composition root: makes the parts that the docks of one viewer share, and gives each what it needs."""

from typing import ClassVar

import napari

from .canvas.case_canvas import CaseCanvas
from .canvas.close_up import CloseUp
from .canvas.napari_internals import main_window
from .canvas.other_layers import OtherLayers
from .controllers.browser import CaseBrowser
from .controllers.bulk_edits import BulkEditor
from .controllers.closing import CloseWatcher
from .controllers.enhancing import Enhancer
from .controllers.fitting import FitController
from .controllers.opening import ProjectOpener
from .controllers.training import TrainingController
from .state.jobs import Jobs
from .state.messages import Messages
from .state.view_state import ViewState
from .tools.actions import ActionHandler
from .tools.correcting import CorrectTool
from .tools.keys import KeyBindings
from .tools.mouse import MouseHandler
from .tools.toolbox import Toolbox


class Workspace:
    _all: ClassVar[dict[int, Workspace]] = {}

    @classmethod
    def of(cls, viewer: napari.Viewer) -> Workspace:
        viewer = getattr(viewer, "__wrapped__", viewer)  # napari gives each dock a proxy of its own
        if id(viewer) not in cls._all:
            cls._all[id(viewer)] = cls(viewer)
        return cls._all[id(viewer)]

    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer = viewer
        self.state = state = ViewState()
        self.messages = messages = Messages()
        self.jobs = jobs = Jobs()
        jobs.failed.connect(messages.warn)
        self.canvas = canvas = CaseCanvas(viewer, state)
        self._other_layers = OtherLayers(canvas)

        self.training = TrainingController(state, messages, jobs)
        self.fitting = FitController(state, messages, jobs, self.training)
        self.browser = CaseBrowser(state, messages, jobs, canvas, self.fitting)
        self.opener = ProjectOpener(state, messages, jobs, canvas, self.browser)
        self.bulk = BulkEditor(state, messages, jobs, main_window(viewer))

        self.tools = Toolbox(state, messages, CorrectTool(state, messages, self.fitting, self.browser))
        canvas.overlay_sources["tool"] = lambda _: self.tools.current.overlay()
        self.actions = ActionHandler(
            state,
            messages,
            canvas,
            self.fitting,
            self.browser,
            self.bulk,
            self.tools,
            Enhancer(state, jobs),
            CloseUp(state, messages, canvas),
        )
        self.mouse = MouseHandler(state, messages, canvas, self.tools)
        self._keys = KeyBindings(state, canvas, self.actions, self.mouse)
        self._watcher = CloseWatcher(viewer, self._shut_down)

    def _shut_down(self) -> None:
        self.canvas.forget()
        self.opener.close()
        self.state.cancel_refresh()
        self._all.pop(id(self.viewer), None)
