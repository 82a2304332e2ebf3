"""A user's mouse and keyboard: real events, sent through the X server by xdotool."""

import subprocess

from qgis.core import QgsPointXY
from qgis.PyQt.QtCore import QObject, QPoint
from qgis.PyQt.QtWidgets import QApplication
from qgis.utils import iface

from tests.desktop.driver import pause, wait_until


def widget(name):
    return iface.mainWindow().findChild(QObject, name)


def send(*commands):
    """QGIS goes on running meanwhile."""
    process = subprocess.Popen(["xdotool", *map(str, commands)])
    wait_until(lambda: process.poll() is not None, 0.002)
    if process.returncode:
        raise RuntimeError(f"xdotool failed on {commands}")
    QApplication.sync()  # a round trip to the X server, after which its events have been handled
    pause(0.01)


def focus(window):
    """With no window manager, nothing else gives a window the keyboard."""
    send("windowfocus", int(window.winId()))


def press(*keys):
    send("key", *keys)


def type_line(text):
    send("type", "--delay", 1, text)
    press("Return")


def point_at(target, place=None):
    spot = target.mapToGlobal(target.rect().center() if place is None else place)
    return "mousemove", spot.x(), spot.y()


def open_tab(title):
    tabs = widget("qsvmTabs")
    [index] = [index for index in range(tabs.count()) if tabs.tabText(index) == title]
    click(tabs, tabs.tabRect(index).center())
    wait_until(lambda: tabs.currentIndex() == index)
    pause(0.02)  # for its layout


def click(target, place=None, button=1):
    """A control of the panel may be named, and is then looked for in each tab."""
    if isinstance(target, str):
        target, titles = widget(target), iter(("Draw", "Check", "Map", "Settings", "Fix"))
        while not target.isVisible():
            open_tab(next(titles))
    send(*point_at(target, place), "click", "--delay", 1, button)


def choose(box_name, text):
    """An entry of a drop-down."""
    click(box_name)
    box = widget(box_name)
    wait_until(box.view().isVisible)
    press("Home", *["Down"] * box.findText(text), "Return")
    wait_until(lambda: box.currentText() == text)


def click_menu(text):
    """An entry of the menu that is about to open."""
    wait_until(QApplication.activePopupWidget)
    click_action(QApplication.activePopupWidget(), text)


def click_row(view, row, column=0, button=1):
    click(view.viewport(), view.visualRect(view.model().index(row, column)).center(), button)


def click_action(menu, text):
    [action] = [action for action in menu.actions() if action.text() == text]
    click(menu, menu.actionGeometry(action).center())


def on_map(x, y):
    """The canvas and the place on it of a point in its CRS, for `click` and `point_at`."""
    canvas = iface.mapCanvas()
    place = canvas.getCoordinateTransform().transform(QgsPointXY(x, y))
    return canvas.viewport(), QPoint(round(place.x()), round(place.y()))


def click_corners(corners):
    """A polygon but for the right click that finishes it."""
    send(
        *(
            part
            for corner in corners
            for part in (*point_at(*on_map(*corner)), "click", "--delay", 1, 1)
        )
    )


def drag(points):
    first, *rest = (point_at(*on_map(*point)) for point in points)
    send(*first, "mousedown", 1, *(part for move in rest for part in move), "mouseup", 1)


def finish_polygon():
    send("click", "--delay", 1, 3)
