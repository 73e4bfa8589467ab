import numpy as np

from reference.cyclewise import CYCLE, CYCLES, Finding, span, supplied

MIN_THD, MIN_CYCLE_THD = 0.05, 0.045
MAX_NOISE_PU, NOISE_MARGIN = 0.06, 1.5
UNIFORM_LEVEL_PU, UNIFORM_RATIO = 0.1, 2
STEADY_CYCLES, STEADY_RATIO = 3, 1.3
LEAKAGE_RATIO = 0.5
ACTIVE_SHARE = 0.6
HIGHEST_ORDER = 40


def findings(window, recorded):
    spectra = np.fft.rfft(window.reshape(CYCLES, CYCLE))[:, 1 : HIGHEST_ORDER + 1] / (CYCLE / 2)
    phasors, harmonics = spectra[:, 0], spectra[:, 1:]
    relative = harmonics * (supplied(phasors) / np.maximum(abs(phasors), 1e-9))[:, None]
    thds = np.linalg.norm(relative, axis=1)
    if np.ptp(abs(phasors)) < UNIFORM_LEVEL_PU and thds.max() < UNIFORM_RATIO * thds.min():
        thd = subgroup_thd(window, np.sum(abs(harmonics) ** 2) / CYCLES)
        return [Finding(0, CYCLES, thd, thd + 1)] if thd else []
    real = slice(int(recorded + 0.5))
    steady, leakage = find_steady(thds[real], phasors)
    if not steady:
        return []
    kept = relative[real][(steady / STEADY_RATIO < thds[real]) & (thds[real] < steady * STEADY_RATIO)]
    thd = np.linalg.norm(kept.mean(axis=0))
    if thd**2 - NOISE_MARGIN * kept.var(axis=0, ddof=1).sum() / len(kept) <= max(MIN_THD, leakage) ** 2:
        return []
    return [Finding(*span(thds > max(MIN_CYCLE_THD, ACTIVE_SHARE * steady)), thd, thd)]


def subgroup_thd(window, total):
    power = abs(np.fft.rfft(window) / (len(window) / 2)) ** 2
    centres = CYCLES * np.arange(1, HIGHEST_ORDER + 1)
    subgroups = power[centres - 1] + power[centres] + power[centres + 1]
    fundamental, harmonics = subgroups[0], subgroups[1:].sum()
    noise = np.clip(NOISE_MARGIN * (total - harmonics) * 3 / 7, 0, MAX_NOISE_PU**2)
    return np.sqrt(harmonics / fundamental) if harmonics - noise > MIN_THD**2 * fundamental else 0


def find_steady(thds, phasors):
    runs = [(0, 0)]
    for first in range(len(thds) - STEADY_CYCLES + 1):
        run, p = thds[first : first + STEADY_CYCLES], phasors[first : first + STEADY_CYCLES]
        if run.min() > MIN_CYCLE_THD and run.max() < STEADY_RATIO * run.min():
            leakage = LEAKAGE_RATIO * min(abs(np.diff(p)) / np.minimum(abs(p[1:]), abs(p[:-1])))
            if run.min() > leakage:
                runs.append((run.min(), leakage))
    return max(runs, key=lambda run: run[0])
