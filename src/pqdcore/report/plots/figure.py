"""A Figure that pyplot does not hold, so that it is freed like any other object."""

import io

from matplotlib.figure import Figure


class Picture(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook draws a plain Figure only once pyplot has been used."""
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()
