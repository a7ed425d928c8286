"""Putting a report in front of the user."""

import os
import sys
import tempfile
from pathlib import Path

from torchloupe.files import write_file
from torchloupe.render.report.page import framed_html, report_html
from torchloupe.trace import Trace


def show_report(trace: Trace, *, source: bool = True) -> None:
    """Show the report inline in a notebook, and anywhere else in a browser."""
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        formats = {
            "text/html": framed_html(trace, source=source),
            "text/plain": f"<Report of {trace.title}>",
        }
        sys.modules["IPython.display"].display(formats, raw=True)
        return
    page = report_html(trace, source=source)
    # The file is left behind, since the browser may read it after this process has ended.
    handle, name = tempfile.mkstemp(prefix="torchloupe-", suffix=".html")
    os.close(handle)
    write_file(name, page)
    open_in_browser(Path(name))


def open_in_browser(path: Path) -> None:
    import webbrowser

    # With no display, Python would pick a text browser, which takes over the terminal.
    has_screen = sys.platform != "linux" or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    if has_screen and webbrowser.open(path.resolve().as_uri()):
        print(f"Opened {path}", file=sys.stderr)
    else:
        print(f"No browser was found here. Open {path} in one.", file=sys.stderr)
