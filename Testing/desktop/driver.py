"""Runs inside Slicer: operates the panel's widgets, and the real mouse in the slice views.

A `name` is a Qt object name. Functions that simulate input wait until the session is idle, and
return its `PatientResults`.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import qt
import slicer
import vtk

SCREEN_SIZE = (1366, 768)


class ScenarioSkipped(Exception):
    """Raised by a scenario whose data, optional package or mouse input is missing."""


def open_module():
    slicer.util.mainWindow().setGeometry(0, 0, *SCREEN_SIZE)
    slicer.util.selectModule("RadiomicsOutcome")
    process_events()


def get_session():
    return slicer.util.getModuleWidget("RadiomicsOutcome").panel.session


def find_widget(name):
    matches = slicer.util.findChildren(slicer.util.mainWindow(), name=name)
    assert matches, f"there is no widget named {name}"
    return matches[-1]


def process_events(seconds=0.05):
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec_()


def wait_until(condition, timeout_seconds=90):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        process_events(0.01)


def wait_until_idle(timeout_seconds=90):
    process_events()
    wait_until(lambda: not get_session().is_busy, timeout_seconds)
    process_events()
    return get_session().results


def click_button(name):
    button = find_widget(name)
    assert button.visible, f"{name} is hidden"
    assert button.enabled, f"{name} is disabled"
    button.click()
    return wait_until_idle()


def select_item(name, value):
    combo_box = find_widget(name)
    assert combo_box.width >= 60, f"{name} is only {combo_box.width} pixels wide"
    assert combo_box.findData(value) >= 0, f"{name} has no item {value}"
    combo_box.currentIndex = combo_box.findData(value)
    return wait_until_idle()


def select_node(name, node):
    """Select `node` through the popup, since the panel ignores programmatic changes."""
    selector = find_widget(name)
    selector.setCurrentNode(node)
    (combo_box,) = selector.findChildren("QComboBox")
    combo_box.showPopup()
    process_events()
    _press_return(combo_box.view())
    return wait_until_idle()


def _press_return(widget):
    for event_type in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
        event = qt.QKeyEvent(event_type, qt.Qt.Key_Return, qt.Qt.NoModifier)
        slicer.app.sendEvent(widget, event)


def trigger_action(name, text, submenu_text=None):
    """Trigger the action `text` in a button's menu, or `submenu_text` in that action's submenu."""
    menu = find_widget(name).menu()
    # The menu is populated when it opens.
    menu.popup(qt.QPoint(0, 0))
    menu.hide()
    action = {action.text: action for action in menu.actions()}[text]
    if submenu_text:
        (action,) = [child for child in action.menu().actions() if child.text == submenu_text]
    action.trigger()
    return wait_until_idle()


def type_text(name, text):
    field = find_widget(name)
    field.selectAll()
    field.insert(text)
    return wait_until_idle()


def submit_text(name, text):
    type_text(name, text)
    _press_return(find_widget(name))
    return wait_until_idle()


def show_tab(title):
    find_widget("tabs").setCurrentIndex(["Patient", "Cohort", "Study"].index(title))
    return wait_until_idle()


def answer_file_dialogs(path, *next_paths):
    """Schedule the answers to the next modal file dialogs, one path for each."""

    def accept_dialog():
        dialog = slicer.app.activeModalWidget()
        dialog.findChild("QLineEdit", "fileNameEdit").text = str(path)
        if next_paths:
            answer_file_dialogs(*next_paths)
        dialog.accept()

    qt.QTimer.singleShot(300, accept_dialog)


def click_and_select_file(name, path):
    answer_file_dialogs(path)
    return click_button(name)


def get_text(name):
    """Return a label's text without HTML."""
    document = qt.QTextDocument()
    document.setHtml(find_widget(name).text)
    return document.toPlainText().replace("\xa0", " ")


def _to_screen_point(ras):
    """Return the screen position of a RAS point in the axial view."""
    slice_widget = slicer.app.layoutManager().sliceWidget("Red")
    ras_to_xy = vtk.vtkMatrix4x4()
    vtk.vtkMatrix4x4.Invert(slice_widget.mrmlSliceNode().GetXYToRAS(), ras_to_xy)
    x, y, *_ = ras_to_xy.MultiplyPoint([*ras, 1])
    view = slice_widget.sliceView()
    return view.mapToGlobal(qt.QPoint(round(x), view.height - round(y)))


def run_xdotool(*arguments):
    if sys.platform != "linux":
        raise ScenarioSkipped("mouse input needs xdotool, which needs X11")
    command = ["xdotool", *map(str, arguments)]
    subprocess.run(command, check=True, env=slicer.util.startupEnvironment())
    process_events(0.15)


def move_mouse(screen_point):
    run_xdotool("mousemove", screen_point.x(), screen_point.y())


def drag_mouse(*ras_points):
    move_mouse(_to_screen_point(ras_points[0]))
    run_xdotool("mousedown", 1)
    for point in ras_points[1:]:
        move_mouse(_to_screen_point(point))
    run_xdotool("mouseup", 1)
    return wait_until_idle()


def click_in_slice(*ras_points):
    for point in ras_points:
        move_mouse(_to_screen_point(point))
        run_xdotool("click", 1)
        process_events(0.4)
    return wait_until_idle()


def scroll_to_widget(name):
    find_widget("sections").ensureWidgetVisible(find_widget(name), 0, 30)


def save_screenshot(file_stem):
    process_events(0.2)
    slicer.util.forceRenderAllViews()
    directory = Path(os.environ["SCREENSHOTS"])
    directory.mkdir(parents=True, exist_ok=True)
    slicer.util.mainWindow().grab().save(str(directory / f"{file_stem}.png"))


def get_view_widget(node_class):
    node = slicer.mrmlScene.GetSingletonNode("RadiomicsOutcome", node_class)
    return slicer.app.layoutManager().viewWidget(node)


def get_axial_composite_node():
    return slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
