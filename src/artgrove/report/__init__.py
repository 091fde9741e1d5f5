"""One self-contained HTML page about a trained model."""

from artgrove.report.page import write_report
from artgrove.report.sections import Training

__all__ = ["Training", "write_report"]
