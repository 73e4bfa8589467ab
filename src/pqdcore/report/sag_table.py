"""The dips that the sag table of EN 50160 counts."""

from pqdcore.standards.indices import sag_table

dips = sag_table.dips
