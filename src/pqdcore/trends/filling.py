"""One site's logs as `Measurements`: which column gives each value, in the table's own form."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pqdcore.circuit import PHASES
from pqdcore.errors import PQDError, some
from pqdcore.io.disk import Floats, Mask
from pqdcore.measure.flicker import choose_lamp
from pqdcore.measure.summary import FREQUENCY_SECONDS
from pqdcore.measure.values import ORDERS, QUANTITIES, Measurements, columns
from pqdcore.standards.assessment import no_voltage_notes
from pqdcore.trends.flags import inferred_states
from pqdcore.trends.logs import Log, continued, start_of
from pqdcore.trends.meanings import (
    AMPERES,
    FLAGS,
    LINES,
    NO_SIGNAL,
    RATIO,
    STATES,
    TREND_QUANTITIES,
    VOLTS,
    WATTS,
    Meaning,
    TrendQuantity,
)
from pqdcore.trends.rows import TWO_HOURS, Rows, Timed, TimedLog, is_repeated
from pqdcore.trends.tables import JITTER_SHARE, TEN_MINUTES, step_of
from pqdcore.trends.uses import MAX_NAMED_COLUMNS, ColumnUse, LoggedMeasurements
from pqdcore.trends.wiring import DOUBLED, ROOT_THREE, Choices, LoggedWiring, Offer, Place, usual

MAX_THD_RATIO = 0.2  # A voltage's THD with no unit is a ratio if it is usually less. No supply has 0.2 %.

NO_VALUES = "it has no usable values"
NO_PLACE = "the circuit has no such channel"
SHORT_PST = "a Pst cannot be made from shorter values"
OTHER_KIND = {False: "the site is judged to neutral", True: "the site is judged between lines"}


def measurements_of(logs: Sequence[Log], choices: Choices) -> LoggedMeasurements:
    """The values of one site. They are named after its first log."""
    return _Site(logs, choices).filled()


class _Site:
    def __init__(self, logs: Sequence[Log], choices: Choices) -> None:
        self._logs = logs
        self._choices = choices
        self._notes = [note for log in logs for note in log.table.notes]
        layouts = defaultdict(list)
        for log in logs:
            layouts[log.layout, log.times.role, log.step if len(log.digests) > 2 else 0].append(log)
        self._timed = [TimedLog(continued(alike)) for alike in layouts.values()]
        self._all = [Offer(log, one, one.meaning) for log in self._timed for one in log.log.columns]
        self._offers = []
        for offer in self._all:
            if offer.log.log.counts[offer.column.place]:
                self._offers.append(offer)
            else:
                offer.reason = NO_VALUES
        self._settle_roles()
        self._wiring = LoggedWiring(logs, self._offers, choices, self._notes)
        self._by_place = defaultdict(list)
        for offer in sorted(self._offers, key=self._rank):
            meaning = offer.meaning
            key = meaning.quantity, meaning.signal, meaning.phase, meaning.bay, meaning.order
            self._by_place[key].append(offer)
        self._ratio_size = self._size_of_bare_ratios()
        self._rows = self._timed_rows()

    # The times

    def _settle_roles(self) -> None:
        """Analysers mostly stamp a value with the end of its interval."""
        open_logs = [log for log in self._timed if not log.role]
        if not open_logs:
            return
        are_starts = open_logs[0].fills_whole_periods()
        for log in open_logs:
            log.role = "start" if are_starts else "end"
        if are_starts:
            self._notes.append("each time is taken for the start of its interval, as they fill whole periods")
        else:
            self._notes.append("each time is taken for the end of its interval")

    def _timed_rows(self) -> Rows:
        leading = [
            offer.timed() for place in self._wiring.voltages for offer in self._own_offers("rms", place)[:1]
        ]
        longest = max([TEN_MINUTES, *(timed.step for timed in leading)])
        # A sheet of Plt, for one, adds no rows.
        others = [log.every_row() for log in self._timed if log.step <= longest]
        rows = Rows.of(leading, others or [log.every_row() for log in self._timed])
        if not len(rows):
            raise PQDError("no row lasts any time; correct the times")
        if copies := sum(log.copies for log in self._timed):
            self._notes.append(f"{copies:,} row(s) that repeat another count once")
        return rows

    def _note_step(self, step: float) -> None:
        if step > (1 + JITTER_SHARE) * TEN_MINUTES:
            self._notes.append(
                f"values of {step / 60:g} minutes are longer than the 10 that the limits are for; "
                "they can fail a week, but not pass it"
            )
        elif step < TEN_MINUTES:
            self._notes.append(f"values of {step:.3g} s are aggregated to 10 minutes")
            if abs(TEN_MINUTES / step - round(TEN_MINUTES / step)) > JITTER_SHARE * TEN_MINUTES / step:
                self._notes.append(f"{step:.3g} s does not divide 10 minutes, so some values are partial")

    # The values

    def _is_of_other_kind(self, log: TimedLog) -> bool:
        kinds = {one.meaning.phase in LINES for one in log.log.rms}
        return kinds == {not self._wiring.are_lines}

    def _rank(self, offer: Offer) -> tuple[bool, bool, bool, float]:
        """Of several columns for one value, the first in this order is used."""
        step = offer.log.step
        return offer.meaning.is_second_best, self._is_of_other_kind(offer.log), step > TEN_MINUTES, -step

    def _own_offers(self, quantity: str, place: Place, order: int = 0) -> list[Offer]:
        """The best column of each log."""
        found = self._by_place.get((quantity, place.signal, place.phase, place.bay, order), [])
        return list({one.log: one for one in reversed(found)}.values())[::-1]

    def _holder(self, quantity: TrendQuantity, place: Place) -> Place:
        """Whose columns give a quantity for a channel: its own, the other kind's, or those with no phase."""
        held = {key[2] for key in self._by_place if key[:2] == (quantity.name, place.signal)}
        channels = self._wiring.voltages if place.signal == "voltage" else self._wiring.currents
        own = {one.phase for one in channels}
        is_level = quantity.topic == "rms"
        if not held or held & own or (is_level and len(own) > 1):
            return place
        if quantity.name == "plt" and self._own_offers("pst", place):
            return place  # Its own Pst gives a truer Plt than another channel's.
        names = ", ".join(one.name for one in channels)
        if place.signal == "voltage" and place.phase and held - {""} and not is_level:
            kind = "to neutral" if self._wiring.are_lines else "between lines"
            self._notes.append(f"the file has no {quantity.title} of {names}, so the values {kind} stand in")
            at = PHASES.index(place.phase[0])
            return place._replace(phase=PHASES[at] if self._wiring.are_lines else LINES[at])
        if len(own) > 1 and "" in held:
            self._notes.append(f"the {quantity.title} names no phase, so it stands for each of {names}")
        return place._replace(phase="" if place.phase else "A")

    def _size_of_bare_ratios(self) -> float:
        """Ratios with no unit are in percent, unless the THD is too small for that."""
        bare = [one for one in self._wiring.having("thd") if not one.meaning.unit]
        if 0 < usual(one.raw() for one in bare[:3]) < MAX_THD_RATIO:
            self._notes.append("the THD has no unit and is small, so values like it are ratios, not percent")
            return 1.0
        if bare:
            self._notes.append("the THD has no unit, so values like it are taken to be in percent")
        return RATIO["%"]

    def _scale(self, meaning: Meaning) -> float:
        """The factor from a column's unit to the table's."""
        volts = self._wiring.circuit.to_volts
        if meaning.unit in VOLTS:
            return VOLTS[meaning.unit] / volts
        if meaning.unit in WATTS:
            return WATTS[meaning.unit] / volts
        is_bare_ratio = not meaning.unit and TREND_QUANTITIES[meaning.quantity].measure == "ratio"
        return self._ratio_size if is_bare_ratio else (AMPERES | RATIO).get(meaning.unit, 1.0)

    def _gathered(self, offers: list[Offer], name: str, scale: float | None = None) -> Floats:
        """Each row's value, from the first of the columns that has one."""
        found = np.full(len(self._rows), np.nan)
        for offer in offers:
            values = self._in_rows(offer, offer.timed(scale or self._scale(offer.meaning)))
            fills = np.isnan(found) & ~np.isnan(values)
            if fills.any():
                found[fills] = values[fills]
                offer.channels = (*(offer.channels or ()), name)
            elif offer.reason == DOUBLED and np.isnan(values).all():
                offer.reason = NO_VALUES
        return found

    def _in_rows(self, offer: Offer, timed: Timed) -> Floats:
        quantity = TREND_QUANTITIES[offer.meaning.quantity]
        rows = self._rows
        if quantity.name == "plt":
            is_sparse = step_of(timed.start) > TWO_HOURS / 2 or (len(timed.start) == 1 < len(rows))
            return rows.over_two_hours(timed) if is_sparse else rows.last(timed)
        if quantity.name == "pst" and timed.step < TEN_MINUTES:
            if is_repeated(timed):
                return rows.last(timed)
            offer.reason = SHORT_PST
            return np.full(len(rows), np.nan)
        if not offer.log.log.is_own or timed.step < TEN_MINUTES:
            self._note_step(timed.step)
        if quantity.statistic == "mean":
            return rows.mean(timed, quantity.exponent)
        return rows.lowest(timed) if quantity.statistic == "min" else rows.highest(timed)

    def filled(self) -> LoggedMeasurements:
        circuit = self._wiring.circuit
        rows = self._rows
        first = self._logs[0]
        if first.times.has_clock and self._choices.start_time:
            self._notes.append("the file has its own dates and times, so the given start time is not used")
        reading_notes = [*self._notes]
        has_harmonics = any(one.meaning.order > 1 for one in self._offers)
        spectra = columns(circuit)["harmonics"]
        table = np.full((len(rows), spectra.stop if has_harmonics else spectra.start), np.nan)
        zero = float(rows.start[0]) if first.times.has_clock else 0.0
        values = LoggedMeasurements(
            circuit,
            "10min",
            start_of(zero, first) if first.times.has_clock else self._choices.start_time,
            choose_lamp(circuit, self._wiring.frequency, self._choices.lamp).volts,
            table,
            self._wiring.frequency,
            first.source,
            first.table.station if first.is_own else f"{first.table.station} {first.circuit}".strip(),
        )
        values.column("count")[:] = 1
        values.column("length")[:, 0] = rows.seconds
        values.column("start")[:, 0] = rows.start - zero
        values.column("stop")[:, 0] = rows.stop - zero
        self._fill_quantities(values)
        if has_harmonics:
            self._fill_harmonics(values)
        self._fill_flags(values)
        ten_seconds = self._ten_seconds(values.flagged, zero)
        uses = self._uses()
        if dead := no_voltage_notes(values):
            # How the values were filled and flagged is then beside the point.
            notes = [*dead, *reading_notes, *self._source_notes()]
        else:
            notes = [*self._notes, *self._source_notes(), *_use_notes(uses)]
        return replace(values, ten_seconds=ten_seconds, uses=uses, notes=tuple(dict.fromkeys(notes)))

    def _fill_quantities(self, values: Measurements) -> None:
        places = {
            "circuit": [Place()],
            "channel": self._wiring.voltages + self._wiring.currents,
            "voltage": self._wiring.voltages,
            "current": self._wiring.currents,
            "bay": self._wiring.bays,
        }
        for stored in QUANTITIES:
            quantity = TREND_QUANTITIES.get(stored.name)
            if not quantity:
                continue
            for at, place in enumerate(places[stored.per]):
                holder = place if stored.per in ("circuit", "bay") else self._holder(quantity, place)
                found = self._gathered(self._own_offers(quantity.name, holder), place.name)
                sign = -1 if quantity.statistic == "min" else 1
                values.column(stored.mean_of or stored.highest_of)[:, at] = sign * found**quantity.exponent

    def _fill_harmonics(self, values: Measurements) -> None:
        places = self._wiring.voltages + self._wiring.currents
        spectra = values.column("harmonics").reshape(len(values), len(places), ORDERS + 1)
        for at, place in enumerate(places):
            holder = self._holder(TREND_QUANTITIES["harmonics"], place)
            rms = values.rms[:, at]
            nominal = self._wiring.circuit.signals[at].nominal or math.nan
            is_borrowed = bool(place.phase and holder.phase) and len(holder.phase) != len(place.phase)
            to_own = ROOT_THREE ** (len(place.phase) - len(holder.phase)) if is_borrowed else 1.0
            stated_thd = values.column("stated_thd")[:, at]
            self._fill_spectrum(spectra[:, at], place, holder, to_own, rms, stated_thd, nominal)
            if is_borrowed and not self._wiring.are_lines:
                spectra[:, at, 3::3] = np.nan  # These orders cancel between lines, however high they are.

    def _fill_spectrum(
        self,
        squares: Floats,
        place: Place,
        holder: Place,
        to_own: float,
        rms: Floats,
        thd_squared: Floats,
        nominal: float,
    ) -> None:
        """Fill (rows, orders). A share of the fundamental becomes a magnitude once that is known."""
        bare_are_shares = self._are_bare_harmonics_shares(holder, rms, thd_squared)
        are_shares = np.zeros(squares.shape, bool)
        # These sum the squares of the orders from 2 on, by how the file gives them.
        sum_of_magnitudes = np.zeros(len(squares))
        sum_of_shares = np.zeros(len(squares))
        for order in range(1, ORDERS + 1):
            for offer in self._own_offers("harmonics", holder, order):
                unit = offer.meaning.unit
                is_share = unit in RATIO or (not unit and bare_are_shares)
                if is_share and order == 1:
                    offer.channels = (place.name,)
                    continue
                scale = RATIO.get(unit, self._ratio_size) if is_share else to_own * self._scale(offer.meaning)
                found = self._gathered([offer], place.name, scale) ** 2
                fills = np.isnan(squares[:, order]) & ~np.isnan(found)
                squares[fills, order] = found[fills]
                are_shares[fills, order] = is_share
                if is_share:
                    sum_of_shares[fills] += found[fills]
                elif order > 1:
                    sum_of_magnitudes[fills] += found[fills]
        # The fundamental is order 1, or else the RMS without its distortion, or else the nominal.
        by_sums = (rms**2 - sum_of_magnitudes).clip(0) / (1 + sum_of_shares)
        fundamental = np.where(np.isnan(thd_squared), by_sums, rms**2 / (1 + thd_squared))
        fundamental = np.where(np.isnan(squares[:, 1]), fundamental, squares[:, 1])
        # Shares stay right against any fundamental. Magnitudes need a nominal that is declared.
        needs_nominal = np.isnan(fundamental) & (
            are_shares.any(axis=1) | ((sum_of_magnitudes > 0) & self._wiring.circuit.is_declared)
        )
        fundamental[needs_nominal] = nominal**2
        squares[:, 1] = fundamental
        np.multiply(squares, fundamental[:, None], out=squares, where=are_shares)

    def _are_bare_harmonics_shares(self, holder: Place, rms: Floats, thd_squared: Floats) -> bool:
        """Harmonics with no unit are in percent, unless their first order or the THD shows otherwise."""
        orders = (self._own_offers("harmonics", holder, order)[:1] for order in range(1, ORDERS + 1))
        bare = {
            one.meaning.order: usual([one.raw()]) for own in orders for one in own if not one.meaning.unit
        }
        level = usual([rms])
        first = bare.pop(1, 0.0)
        total = math.hypot(*bare.values())
        thd = math.sqrt(usual([thd_squared]))
        if first and total:
            are_shares = math.isclose(first * self._ratio_size, 1, rel_tol=0.01)
        elif level and thd and total:
            as_shares, as_magnitudes = (
                abs(math.log(total * one / thd)) for one in (self._ratio_size, 1 / level)
            )
            are_shares = as_shares <= as_magnitudes
        else:
            are_shares = not first
        if total:
            taken = "shares of the fundamental" if are_shares else "magnitudes"
            self._notes.append(f"the {holder.signal}'s harmonics have no unit, and are taken as {taken}")
        return are_shares

    def _ten_seconds(self, flagged: Mask, zero: float) -> Floats | None:
        parts = []
        for offer in self._own_offers("frequency", Place()):
            hertz = offer.timed()
            if len(hertz.values) and hertz.step <= FREQUENCY_SECONDS:
                offer.channels = ("",)
                own = [one.raw() for one in self._flag_offers() if one.log is offer.log]
                flags = np.fmax.reduce(own)[~np.isnan(offer.raw())] if own else None
                parts.append(self._rows.ten_seconds(hertz, flags, flagged) - [zero, 0, 0, 0])
        if not parts:
            return None
        joined = np.concatenate(parts)
        return joined[joined[:, 0].argsort(kind="stable")]

    # Which values count

    def _flag_offers(self, quantities: Sequence[str] = FLAGS) -> list[Offer]:
        found = [one for one in self._offers if one.meaning.quantity in quantities]
        return [one for one in found if not self._is_of_other_kind(one.log)] or found

    def _marks(self, quantities: Sequence[str], is_mean: bool = False) -> Floats:
        """The highest mark of each row. It is NaN for a row whose log has no such column."""
        found = np.full(len(self._rows), np.nan)
        for offer in self._flag_offers(quantities):
            offer.channels = ("",)
            timed = offer.timed()
            found = np.fmax(found, self._rows.mean(timed) if is_mean else self._rows.highest(timed, False))
        return found

    def _fill_flags(self, values: Measurements) -> None:
        flags = self._marks(FLAGS)
        states = {name: self._marks([name], is_mean=name in ("disturbed", "missing")) for name in STATES}
        if np.isnan(states["disturbed"]).all():
            shortest = np.column_stack([self._lowest_mean(place) for place in self._wiring.voltages])
            states = inferred_states(values, self._rows, flags, shortest, self._notes)
        for name, found in ({"flagged": flags} | states).items():
            values.column(name)[:, 0] = np.nan_to_num(found)

    def _lowest_mean(self, place: Place) -> Floats:
        """The lowest of the RMS values that each row is aggregated from."""
        found = np.full(len(self._rows), np.nan)
        for offer in self._own_offers("rms", place):
            found = np.fmin(found, self._rows.lowest(offer.timed(self._scale(offer.meaning)), False))
        return found

    # What was made of the files

    def _uses(self) -> tuple[ColumnUse, ...]:
        has_sheets = len({log.table.title for log in self._logs}) > 1
        places = {(one.signal, one.phase) for one in (*self._wiring.voltages, *self._wiring.currents)}

        def named(log: Log, name: str) -> str:
            return f"{log.table.title}: {name}" if has_sheets and log.table.title else name

        found = []
        for offer in self._all:
            meaning = offer.meaning
            name = named(offer.log.log, offer.column.name)
            quantity = "flagged" if meaning.quantity in FLAGS else meaning.quantity
            found += [ColumnUse(name, quantity, channel, meaning.order) for channel in offer.channels or ()]
            if offer.channels or offer.log.log.is_own:
                continue
            reason = offer.reason
            needs_channel = meaning.phase or meaning.signal == "current"
            if reason == DOUBLED and needs_channel and (meaning.signal, meaning.phase) not in places:
                is_other_kind = (
                    meaning.signal == "voltage" and (meaning.phase in LINES) != self._wiring.are_lines
                )
                reason = OTHER_KIND[self._wiring.are_lines] if is_other_kind else NO_PLACE
            found.append(ColumnUse(name, reason=reason))
        for timed in self._timed:
            found += [ColumnUse(named(timed.log, name), reason=reason) for name, reason in timed.log.unused]
        return tuple(dict.fromkeys(found))

    def _source_notes(self) -> list[str]:
        files = list(dict.fromkeys(f"{log.source} {log.table.member}".strip() for log in self._logs))
        return [f"{len(files):,} files are joined: {some(files, 3)}"] if len(files) > 1 else []


def _use_notes(uses: Sequence[ColumnUse]) -> list[str]:
    """A verdict names the columns whose loss could change it."""
    notes = []
    for reason in (NO_SIGNAL, NO_VALUES, NO_PLACE, DOUBLED, SHORT_PST, *OTHER_KIND.values()):
        if names := [use.column for use in uses if use.reason == reason]:
            notes.append(f"not used, as {reason}: {some(names, MAX_NAMED_COLUMNS)}")
    return notes
