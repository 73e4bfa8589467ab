"""What a stream says of each event: that it has started, and then that it is delivered or withdrawn."""

from pqdcore.event import Event, Notice


class Tracker:
    """Knows an event again by its kind and its time, since its start and its end may both still move."""

    def __init__(self) -> None:
        self._open: dict[int, Event] = {}
        self._notices: list[Notice] = []
        self._last_id = 0

    def deliver(self, events: list[Event]) -> None:
        """Take note of events that are final."""
        for event in events:
            self._notices.append(Notice(self._claim(event), "delivered", event))

    def take(self, open_events: list[Event]) -> list[Notice]:
        """The notices since the last call, now that these events are open."""
        still_open = {self._claim(event): event for event in open_events}
        withdrawn = [Notice(number, "withdrawn", event) for number, event in self._open.items()]
        notices, self._notices, self._open = self._notices + withdrawn, [], still_open
        return notices

    def _claim(self, event: Event) -> int:
        """The id of the first open event that this one continues, or a new id."""
        for number, old in self._open.items():
            if old.kind == event.kind and old.start <= event.end and event.start <= old.end:
                del self._open[number]
                return number
        self._last_id += 1
        self._notices.append(Notice(self._last_id, "started", event))
        return self._last_id
