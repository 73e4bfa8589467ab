"""Finding out what a recording holds: its voltage channels, power frequency and nominal voltage."""

from pqdcore.survey.choice import Selection
from pqdcore.survey.phases import PhaseSet
from pqdcore.survey.plan import Survey, survey

__all__ = ["PhaseSet", "Selection", "Survey", "survey"]
