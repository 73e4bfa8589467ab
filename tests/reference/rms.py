"""Sags, swells and interruptions of a whole run of cycles, in plain Python."""

from dataclasses import dataclass, field

import numpy as np

SAG, SWELL, INTERRUPTION = range(3)


@dataclass
class Span:
    start: float
    truncated: bool = False
    beside: list = field(default_factory=list)  # rows that count only for its peak
    rows: list = field(default_factory=list)


class Run:
    """Each array is (rows, phases), with two missing rows at each end."""

    def __init__(self, table, limits):
        table = np.pad(table, ((2, 2), (0, 0), (0, 0)), "edge")
        table[[0, 1, -2, -1], :, 2:7] = np.nan
        self.start, self.period, self.rms, self.half, real, imag, self.peak = np.moveaxis(table, 2, 0)[:7]
        self.clipped = table[..., 11]
        self.phasor, self.valid, self.limits = real + 1j * imag, ~np.isnan(self.rms), limits
        self.first, self.second = self.half**2, abs(2 * self.rms**2 - self.half**2)
        self.mains = abs(self.phasor) ** 2 > np.maximum(limits.interruption**2, 0.6 * self.rms**2)
        with np.errstate(all="ignore"):
            step = self.phasor / np.roll(self.phasor, 1, axis=0)
        alike = (abs(step.imag) < 0.15 * step.real) & (abs(step) ** 2 > 0.5) & (abs(step) ** 2 < 2)
        self.holds = self.mains & np.roll(self.mains, 1, axis=0) & alike

    def taken(self, k, c, outside, inside, sign):
        """The samples of a cycle that lie at the event's level, by its energy."""
        worst = sign * np.nanmax(sign * np.array([inside, self.first[k, c], self.second[k, c]]))
        share = (self.rms[k, c] ** 2 - outside) / (worst - outside)
        return self.period[k, c] * np.fmax(0, np.fmin(1, share))

    def crossing(self, k, limit, sign):
        span = Span(np.inf, beside=[k - 1])
        for c in np.flatnonzero(sign * self.rms[k] > sign * limit):
            if not self.valid[k - 1, c] and sign * self.half[k, c] > sign * limit:
                taken, span.truncated = self.period[k, c], True
            else:
                taken = self.taken(k, c, self.first[k - self.valid[k - 1, c], c], self.second[k + 1, c], sign)
            span.start = min(span.start, self.start[k, c] + self.period[k, c] - taken)
        return span

    def recovery(self, k, span, limit, sign):
        ends, shortest = [], self.period[k, 0] / 2
        for c in np.flatnonzero(sign * self.rms[k - 1] > sign * limit):
            if self.valid[k, c]:
                taken = self.taken(k - 1, c, self.second[k, c], self.first[k - 2, c], sign)
            else:
                taken, span.truncated = self.period[k - 1, c] + 1, True
                shortest = 0
            ends.append(self.start[k - 1, c] + taken)
        span.beside.append(k)
        return max(max(ends, default=self.start[k, 0]), span.start + shortest)

    def event(self, kind, span, end):
        worst = (np.fmax if kind == SWELL else np.fmin).reduce(self.rms[span.rows])
        return (
            kind,
            span.start,
            end,
            span.truncated,
            list(worst),
            np.nanmax(self.peak[span.rows + span.beside]),
            kind == SWELL and self.clipped[span.rows].any(),
        )

    def swell(self, k):
        """The events of the swell that begins at row k, and the row that ends it."""
        span, back = self.crossing(k, self.limits.swell, 1), self.limits.swell - self.limits.hysteresis
        while (self.rms[k] > back).any():
            span.rows.append(k)
            k += 1
        return [self.event(SWELL, span, self.recovery(k, span, back, 1))], k

    def dip(self, k):
        """Likewise. The rows from `unsure` on may yet turn out to be an outage's."""
        limits, events, outage, dead, supplied_to = self.limits, [], None, False, None
        sag, opened, unsure, back = self.crossing(k, limits.sag, -1), k, k, limits.sag + limits.hysteresis
        holds = 0
        while (self.rms[k] < back).any() or (outage and (self.valid[k] & ~self.mains[k]).any()):
            low = self.rms[k] < limits.interruption + dead * limits.hysteresis
            if dead := low.all() or (dead and low.any() and low[self.valid[k]].all()):
                if sag and supplied_to:
                    outage = Span(min(supplied_to, self.start[k, 0]))
                    events.append(self.event(SAG, sag, outage.start))
                outage, sag = outage or sag, None
                outage.rows += range(unsure, k + 1)
                unsure = k + 1
            else:
                if not sag:
                    sag, opened, supplied_to = Span(self.start[k, 0]), k, None
                holds = (holds + 1) * self.holds[k] * (k > opened)
                if holds.max() >= 2:
                    (outage or sag).rows += range(unsure, k - 1)
                    if outage:
                        sag = Span(max(self.start[k - 2, 0], sag.start))
                        events.append(self.event(INTERRUPTION, outage, sag.start))
                    sag.rows += [k - 1] if holds.max() == 2 else []
                    sag.beside.append(k)
                    outage, unsure, supplied_to = None, k - 1, self.start[k, 0] + self.period[k, 0]
            k += 1
        span = outage or sag
        span.rows += range(unsure, k)
        return [
            *events,
            self.event(INTERRUPTION if outage else SAG, span, self.recovery(k, span, back, -1)),
        ], k


def events(table, limits):
    """Kind, start, end, truncated, each phase's worst, peak and clipped."""
    run, found = Run(table, limits), []
    for follow, beyond in (run.dip, run.rms < limits.sag), (run.swell, run.rms > limits.swell):
        end = -1
        for k in np.flatnonzero(beyond.any(axis=1)):
            if k > end:
                new, end = follow(k)
                found += new
    return found
