"""The categories of IEEE 1159."""

SHAPE_CATEGORIES = {
    "harmonics": "waveform distortion",
    "notch": "waveform distortion",
    "flicker": "voltage fluctuation",
    "spike": "impulsive transient",
    "oscillatory_transient": "oscillatory transient",
}
LONG_CATEGORIES = {"sag": "undervoltage", "swell": "overvoltage", "interruption": "sustained"}


def rms_category(kind: str, duration: float, frequency: float) -> str:
    """The category of a sag, swell or interruption that lasts `duration` seconds."""
    if duration > 60:
        return LONG_CATEGORIES[kind]
    if duration > 3:
        return "temporary"
    if kind == "interruption" or round(duration * frequency, 1) > 30:
        return "momentary"
    return "instantaneous"
