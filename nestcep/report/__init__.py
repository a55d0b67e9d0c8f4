"""Figures, and the HTML page."""

from nestcep.report.page import render_report, write_report

__all__ = ["render_report", "write_report"]
