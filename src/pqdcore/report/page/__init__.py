"""Reports as one HTML page that needs no other file and no network."""

from pqdcore.report.page.document import write_html

__all__ = ["write_html"]
