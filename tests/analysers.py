"""One supply's values, and the ways in which analysers export them. The spellings follow public exports."""

import numpy as np
import pandas as pd

WEEK = 1008
START = pd.Timestamp("2030-01-14 08:20")
ORDERS = range(2, 26)


class Supply:
    """Each quantity has values of its own, so a column that is taken for another shows."""

    def __init__(self, rows=24, step=600, volts=230.0, start=START):
        rng = np.random.default_rng(1)

        def around(level, spread, *shape):
            return level + spread * rng.uniform(-1, 1, (rows, *shape)).round(3)

        self.starts = pd.date_range(start, periods=rows, freq=pd.Timedelta(seconds=step))
        self.ends = self.starts + pd.Timedelta(seconds=step)
        self.rms = volts / 230 * around(231, 2, 3)
        self.low = self.rms * 0.98
        self.high = self.rms * 1.01
        self.lines = self.rms * 1.74
        self.amps = around(50, 20, 3)
        self.thd = around(3, 1, 3)
        self.current_thd = around(30, 5, 3)
        self.pst = around(0.5, 0.1, 3)
        self.unbalance = around(0.8, 0.1)
        self.current_unbalance = around(15, 1)
        self.hertz = around(50, 0.02)
        self.orders = {order: around(0.3, 0.1, 3) for order in ORDERS}
        self.orders[5] = around(2.7, 0.2, 3)
        self.fundamental = self.rms / np.hypot(1, self.thd / 100)

    def stamps(self, form="%Y-%m-%d %H:%M:%S"):
        return self.ends.strftime(form)

    def frame(self, **columns):
        """Times, the RMS voltages and any more `columns`, under plain names."""
        return pd.DataFrame({"Time": self.ends} | three("U L{} [V]", self.rms) | columns)


def three(name, values, phases="123"):
    return {name.format(phase): own for phase, own in zip(phases, np.transpose(values), strict=False)}


def spelt(supply, phases, lines, names):
    """Columns for those of the supply's quantities that have `names`. An order is the second field."""
    found = {}
    for quantity, name in names.items():
        if quantity in ("shares", "magnitudes", "current_shares"):
            for order, shares in supply.orders.items():
                values = {"shares": shares, "current_shares": shares * 9}.get(quantity)
                values = shares / 100 * supply.fundamental if values is None else values
                found |= three(name.format("{}", order), values, phases)
        elif (values := getattr(supply, quantity)).ndim == 1:
            found[name] = values
        else:
            found |= three(name, values, lines if quantity == "lines" else phases)
    return found


NUMBERS = ("123", ("12", "23", "31"))
LETTERS = ("ABC", ("AB", "BC", "CA"))
# The quantities of a voltage come after those of a current, so that the order cannot help.
STYLES = {
    "A. Eberle": (*NUMBERS, {
        "amps": "'IL{}_[A]'", "current_thd": "'THD_I{}_[%]'", "current_shares": "'H{1}_I{0}_[%]'",
        "current_unbalance": "'Unbalance_-_Current_(_Neg./Pos.)_[%]'", "lines": "'U{}_[V]'",
        "high": "'UL{}_max_[V]'", "low": "'UL{}_min_[V]'", "rms": "'UL{}_[V]'", "thd": "'THDL{}_[%]'",
        "pst": "'Pst_UL{}'", "unbalance": "'Unbalance_-_Voltage_(_Neg./Pos.)_[%]'", "hertz": "'F_[Hz]'",
        "shares": "'H{1}_UL{0}_[%]'",
    }),
    "Fluke Power Log": (*LETTERS, {
        "amps": "Current {} Avg", "current_thd": "THD A {} Avg",
        "current_shares": "Amps Harmonics{1} {0} Avg",
        "current_unbalance": "Unbalance An Avg", "lines": "Vrms ph-ph {} Avg", "low": "Vrms ph-n {}N Min",
        "high": "Vrms ph-n {}N Max", "rms": "Vrms ph-n {}N Avg", "thd": "THD V {}N Avg", "pst": "Pst {}N Avg",
        "unbalance": "Unbalance Vn Avg", "hertz": "Frequency Avg", "shares": "Volts Harmonics{1} {0}N Avg",
    }),
    "Fluke in Slovak": (*NUMBERS, {
        "amps": "Prúd L{} Priem", "current_thd": "THD A L{} Priem", "current_unbalance": "Asymetria An Priem",
        "lines": "Maximálne napätie L{0[0]}N Priem", "low": "Napätie L{}N Min", "rms": "Napätie L{}N Priem",
        "thd": "THD V L{}N Priem", "unbalance": "Asymetria Vn Priem", "hertz": "Frekvencia Priem",
        "shares": "Harmonické kmity napätia{1} L{0}N Priem",
    }),
    "Fluke Energy Analyze": (*LETTERS, {
        "amps": "Irms_{}_avg", "current_thd": "Ithd_{}_avg", "lines": "Vrms_{}_avg", "low": "Vrms_{}N_min",
        "high": "Vrms_{}N_max", "rms": "Vrms_{}N_avg", "thd": "Vthd_{}N_avg", "hertz": "Frequency_avg",
    }),
    "Hioki PW3198": (*NUMBERS, {
        "amps": "AveIrms{}", "current_thd": "AveIthd{}", "current_unbalance": "AveIunb", "high": "MaxUrms{}",
        "low": "MinUrms{}", "rms": "AveUrms{}", "thd": "AveUthd{}", "unbalance": "AveUunb",
        "hertz": "AveFreq", "pst": "Pst{}", "magnitudes": "AveUharm{}({})",
    }),
    "Hioki PQ3100": (*NUMBERS, {
        "amps": "I{}_rms_AVG", "current_thd": "I{}_thd-f_AVG", "lines": "U{}_rms_AVG", "high": "U{}_rms_MAX",
        "rms": "U{}_rms_AVG", "thd": "U{}_thd-f_AVG", "hertz": "Freq_AVG",
    }),
    "Hioki PW3360": (*NUMBERS, {
        "amps": "I{}_Avg[A]", "fundamental": "Ufnd{}_Avg[V]", "rms": "U{}_Avg[V]", "hertz": "Freq_Avg[Hz]",
    }),
    "Chauvin Arnoux": (*NUMBERS, {
        "amps": "A{} RMS", "current_thd": "A{} THDf", "current_shares": "A{} H{}", "lines": "U{} RMS",
        "current_unbalance": "Aunb (u2)", "rms": "V{} RMS", "thd": "V{} THDf", "unbalance": "Vunb (u2)",
        "hertz": "F", "pst": "Pst{}", "shares": "V{} H{}",
    }),
    "Chauvin Arnoux, older": ("123", "123", {
        "amps": "A{} RMS", "current_thd": "A{} THD", "lines": "U{} RMS", "current_unbalance": "Aunb",
        "rms": "V{} RMS", "thd": "V{} THD", "unbalance": "Vunb", "shares": "V{}h{}",
    }),
    "Metrel": (*NUMBERS, {
        "amps": "I{}(Avg) [A]", "current_thd": "THD I{}(AvgOn) [%]", "current_unbalance": "i-(Avg) [%]",
        "lines": "U{}(Avg) [V]", "low": "U{}(Min) [V]", "rms": "U{}(Avg) [V]", "thd": "THD U{}(AvgOn) [%]",
        "unbalance": "u-(Avg) [%]", "pst": "Pst{}(Avg) []", "hertz": "f(Avg) [Hz]",
        "shares": "U{} h{}(AvgOn) [%]",
    }),
    "Metrel in Spanish": (*NUMBERS, {
        "amps": "I{}(Med) [A]", "current_shares": "I{} a{}(Med) [%]", "rms": "U{}(Med) [V]",
        "shares": "U{} a{}(Med) [%]",
    }),
    "Sonel": (*NUMBERS, {
        "amps": "I *L{} avg [A]", "current_thd": "THD I L{} avg [%]", "current_unbalance": "I2/I1 Σ avg [%]",
        "lines": "U{0[0]} Σ avg [V]", "low": "U L{} min [V]", "rms": "U L{} avg [V]",
        "thd": "THD U L{} avg [%]", "pst": "Pst L{} inst [---]", "unbalance": "U2/U1 Σ avg [%]",
        "hertz": "f L1 avg [Hz]", "magnitudes": "U H {1} L{0} avg [V]",
    }),
    "Kyoritsu": ("123", "123", {
        "amps": "AVG_A{}[A][A]", "current_thd": "AVG_Athd{}[%][%]", "lines": "AVG_VL{}[V][V]",
        "low": "MIN_V{}[V][V]", "rms": "AVG_V{}[V][V]", "thd": "AVG_Vthd{}[%][%]", "hertz": "AVG_f[Hz][Hz]",
    }),
    "PQube": (*NUMBERS, {
        "amps": "L{} Current RMS 1/2 (1-cyc) Avg(A)", "lines": "L{0[0]}-L{0[1]} RMS 1/2 (1-cyc) Avg(V)",
        "low": "L{}-N RMS 1/2 (1-cyc) Min(V)", "rms": "L{}-N RMS 1/2 (1-cyc) Avg(V)",
        "thd": "L{}-N THD Avg(%)", "pst": "L{} Flicker P(st) Avg", "hertz": "Frequency Avg(Hz)",
    }),
    "Dranetz": (*LETTERS, {
        "amps": "{}IrmsAvg", "current_thd": "{} IThd Avg", "lines": "{}VrmsAvg", "low": "{}VrmsMin",
        "rms": "{}VrmsAvg", "thd": "{} VThd Avg", "pst": "{} VPst",
    }),
    "Schneider": (*LETTERS, {
        "amps": "Current {} Mean (A)", "current_thd": "THD Current {} (%)", "low": "Voltage {}-N Low (V)",
        "lines": "Voltage {0[0]}-{0[1]} Mean (V)", "rms": "Voltage {}-N Mean (V)",
        "thd": "THD Voltage {}-N (%)", "unbalance": "Voltage Unbalance (%)",
    }),
    "German": (*NUMBERS, {
        "amps": "Strom effektiv L{} [A]", "current_thd": "THD Strom L{} [%]",
        "current_unbalance": "Stromunsymmetrie [%]", "lines": "Spannung effektiv L{0[0]}-L{0[1]} [V]",
        "high": "Spannung L{} Maximum [V]", "rms": "Spannung effektiv L{} Mittelwert [V]",
        "thd": "THD Spannung L{} [%]", "pst": "Kurzzeitflicker L{}", "unbalance": "Spannungsunsymmetrie [%]",
        "hertz": "Frequenz [Hz]", "magnitudes": "{1}. Harmonische Spannung L{0} [V]",
    }),
    "French": (*NUMBERS, {
        "amps": "Courant phase {} moy (A)", "current_thd": "THD courant phase {} (%)",
        "lines": "Tension composée U{} (V)", "low": "Tension simple V{} min (V)",
        "rms": "Tension simple V{} moy (V)", "thd": "THD tension phase {} (%)",
        "unbalance": "Déséquilibre de tension (%)", "hertz": "Fréquence (Hz)",
        "shares": "Harmonique tension L{} rang {} (%)",
    }),
    "Spanish": (*NUMBERS, {
        "amps": "Corriente L{} (A)", "current_thd": "Distorsión armónica IL{} (%)", "low": "Tensión mín. L{}",
        "rms": "Tensión L{}", "thd": "Distorsión armónica VL{} (%)", "hertz": "Frecuencia",
        "unbalance": "Desequilibrio de tensión", "shares": "Arm. tensión {1} L{0}",
    }),
    "Portuguese": ("RST", ("RS", "ST", "TR"), {
        "amps": "Corrente fase {} [A]", "current_thd": "DHT corrente {} [%]", "lines": "Tensão {} média [V]",
        "rms": "Tensão {}N média [V]", "thd": "DHT tensão {} [%]", "hertz": "Frequência [Hz]",
    }),
    "Indian": ("RYB", ("RY", "YB", "BR"), {
        "amps": "I{}", "current_thd": "THD I{} %", "lines": "V{}", "rms": "V{}N", "thd": "THD V{} %",
    }),
    "Polish": (*NUMBERS, {
        "amps": "Prąd L{} śr. [A]", "high": "Napięcie L{} maks. [V]", "rms": "Napięcie L{} śr. [V]",
        "unbalance": "Asymetria napięcia [%]", "hertz": "Częstotliwość [Hz]",
    }),
    "Russian": ("\u0410\u0412\u0421", LETTERS[1], {
        "amps": "Ток фазы {}, \u0410", "current_unbalance": "K2I, %", "lines": "U{}, \u0412",
        "rms": "Напряжение фазы {}, \u0412", "thd": "KU {}, %", "unbalance": "K2U, %", "hertz": "Частота, Гц",
        "shares": "KU({1}) {0}, %",
    }),
    "Chinese": (*LETTERS, {
        "amps": "{}相电流(A)", "current_thd": "{}相电流总谐波畸变率(%)", "lines": "{}线电压(V)",
        "high": "{}相电压最大值(V)", "rms": "{}相电压平均值(V)", "thd": "{}相电压总谐波畸变率(%)",
        "pst": "{}相短时闪变", "unbalance": "三相电压不平衡度(%)", "hertz": "频率(Hz)",
        "shares": "{}相{}次谐波电压含有率(%)",
    }),
    "others": (*NUMBERS, {
        "amps": "I_L{}", "current_thd": "THD-I L{}", "low": "Urms L{}-N min", "rms": "U_L{}N",
        "lines": "U_L{}", "thd": "THD-U L{}", "pst": "Pst_L{}", "shares": "U_L{}N_H{:02}",
    }),
}  # fmt: skip


def assert_holds(values, supply, quantities):
    """That the `values` are the supply's, and have none of the voltage's other quantities."""
    found = {
        "rms": values.rms[:, :3],
        "low": values.rms_min[:, :3],
        "high": values.rms_max[:, :3],
        "thd": 100 * np.sqrt(values.column("stated_thd")[:, :3]),
        "pst": values.pst[:, :3],
        "unbalance": 100 * values.unbalance,
        "hertz": values.frequency,
    }
    for name, own in found.items():
        expected = getattr(supply, name) if name in quantities else np.nan * own
        np.testing.assert_allclose(own, expected, rtol=1e-4, err_msg=name)
    if "amps" in quantities:
        np.testing.assert_allclose(values.rms[:, 3:], supply.amps, rtol=1e-4)
    if {"shares", "magnitudes"} & set(quantities):
        for order, shares in supply.orders.items():
            np.testing.assert_allclose(
                100 * (values.harmonic(order) / values.harmonic(1))[:, :3], shares, 1e-3
            )
    else:
        assert np.isnan(values.harmonic(5)[:, :3]).all()
