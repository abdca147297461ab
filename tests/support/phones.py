"""A Chromium page as a phone shows it."""

from contextlib import contextmanager

WIDTH, HEIGHT = 390, 844
# Through Bokeh's shadow roots too. A table may scroll sideways, but a plot must be seen whole.
# A glyph's element is an empty marker: the glyph itself is drawn on the canvas.
CUT_OFF = """() => {
    const within = (root) => [...root.querySelectorAll("*")].flatMap(
        (each) => [each, ...(each.shadowRoot ? within(each.shadowRoot) : [])]);
    const juts = ({ left, right, width }) => width && (left < 0 || right > innerWidth);
    return within(document.body)
        .filter((each) => !each.closest("table, .bk-GlyphRenderer") && juts(each.getBoundingClientRect()))
        .map((each) => each.className || each.tagName);
}"""


@contextmanager
def as_phone(page):
    """Gives `touch(points)`, which draws one finger through them."""
    wide, devtools = page.viewport_size, page.context.new_cdp_session(page)

    def touch(points):
        for step, (x, y) in enumerate(points):
            kind = "touchMove" if step else "touchStart"
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
    devtools.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    try:
        yield touch
    finally:
        devtools.send("Emulation.setTouchEmulationEnabled", {"enabled": False})
        page.set_viewport_size(wide)


def cut_off(page):
    return page.evaluate(CUT_OFF)


def scrolled_by_swipe(page, touch, plot):
    """How far the page moves when a finger goes up the middle of a plot."""
    plot.evaluate("plot => plot.scrollIntoView({ block: 'center' })")
    box, before = plot.bounding_box(), page.evaluate("scrollY")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    # The finger rests at the end, or the page would glide on.
    touch([(x + step / 10, y - step) for step in (0, 30, 60, 90, 120, 120.1, 120.2)])
    return page.evaluate("new Promise(requestAnimationFrame).then(() => scrollY)") - before
