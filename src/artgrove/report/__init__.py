"""One self-contained HTML page about a trained model."""

from artgrove.report.page import Training, write_report

__all__ = ["Training", "write_report"]
