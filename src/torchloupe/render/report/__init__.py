"""The interactive report: one HTML file that needs no network."""

from torchloupe.render.report.page import REPORT_EXTENSIONS, notebook_html, report_html
from torchloupe.render.report.showing import show_report

__all__ = ["REPORT_EXTENSIONS", "notebook_html", "report_html", "show_report"]
