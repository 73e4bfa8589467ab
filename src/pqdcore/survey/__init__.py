"""Finding out what a recording holds: its voltage channels, power frequency and nominal voltage."""

from pqdcore.survey.plan import PhaseSet, Selection, Survey, survey

__all__ = ["PhaseSet", "Selection", "Survey", "survey"]
