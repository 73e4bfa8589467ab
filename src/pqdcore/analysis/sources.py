"""The door from whatever the caller gave to a `Recording` is `pqdcore.io.as_recording`."""

from pqdcore.io import PathLike, as_recording
from pqdcore.io import RecordingLike as Samples

__all__ = ["PathLike", "Samples", "as_recording"]
