import numpy as np

from reference.cyclewise import CYCLE, CYCLES, Finding, span, supplied

MIN_THD, MIN_CYCLE_THD = 0.05, 0.045
MAX_NOISE_PU, NOISE_MARGIN = 0.06, 1.5
UNIFORM_LEVEL_PU, UNIFORM_RATIO = 0.1, 2
STEADY_CYCLES, STEADY_RATIO = 3, 1.3
TWIN_SHARE, FLANK_SHARE = 0.15, 0.4
MIN_TONE, MIN_TONE_ORDER, MIN_TONE_SHARE, TONE_RATIO = 0.04, 1.65, 0.3, 2
LEAKAGE_RATIO = 0.5
ACTIVE_SHARE = 0.6
HIGHEST_ORDER = 40


def findings(window, recorded):
    spectra = np.fft.rfft(window.reshape(CYCLES, CYCLE))[:, 1 : HIGHEST_ORDER + 1] / (CYCLE / 2)
    phasors, harmonics = spectra[:, 0], spectra[:, 1:]
    relative = harmonics * (supplied(phasors) / np.maximum(abs(phasors), 1e-9))[:, None]
    thds = np.linalg.norm(relative, axis=1)
    if np.ptp(abs(phasors)) < UNIFORM_LEVEL_PU and thds.max() < UNIFORM_RATIO * thds.min():
        return uniform(window, np.sum(abs(harmonics) ** 2) / CYCLES)
    real = slice(int(recorded + 0.5))
    steady, leakage = find_steady(thds[real], phasors, STEADY_CYCLES, MIN_CYCLE_THD)
    brief, _ = find_steady(thds[real], phasors, 2, MIN_THD, lambda c: is_brief_run(harmonics[real], c))
    thd = max(brief, steady and shared(relative[real], steady, leakage))
    active = thds > max(MIN_CYCLE_THD, ACTIVE_SHARE * max(steady, brief))
    return [Finding(*span(active), thd, thd)] if thd else []


def shared(relative, steady, leakage):
    thds = np.linalg.norm(relative, axis=1)
    kept = relative[(steady / STEADY_RATIO < thds) & (thds < steady * STEADY_RATIO)]
    thd = np.linalg.norm(kept.mean(axis=0))
    noise = NOISE_MARGIN * kept.var(axis=0, ddof=1).sum() / len(kept)
    return thd * (thd**2 - noise > max(MIN_THD, leakage) ** 2)


def uniform(window, total):
    power = abs(np.fft.rfft(window) / (len(window) / 2)) ** 2
    centres = CYCLES * np.arange(1, HIGHEST_ORDER + 1)
    subgroups = power[centres - 1] + power[centres] + power[centres + 1]
    fundamental, harmonics = subgroups[0], subgroups[1:].sum()
    noise = np.clip(NOISE_MARGIN * (total - harmonics) * 3 / 7, 0, MAX_NOISE_PU**2)
    thd, (order, size) = np.sqrt(harmonics / fundamental), tone(window)
    size /= np.sqrt(fundamental)
    if size > MIN_TONE and total - power[centres[1:]].sum() > MIN_TONE**2 * fundamental / 2:
        return [Finding(0, CYCLES, np.hypot(thd, size), np.hypot(thd, size) + 2, order, size)]
    return [Finding(0, CYCLES, thd, thd + 1)] if harmonics - noise > MIN_THD**2 * fundamental else []


def tone(window):
    rest = window.reshape(CYCLES, CYCLE) - window.reshape(CYCLES, CYCLE).mean(axis=0)
    levels, lines = np.linalg.norm(rest, axis=1), abs(np.fft.rfft(rest.ravel())) / (len(window) / 2)
    best = lines[: CYCLES * HIGHEST_ORDER].argmax()
    if levels.max() >= TONE_RATIO * levels.min() or best < MIN_TONE_ORDER * CYCLES or best % 10 in (9, 0, 1):
        return 0, 0
    side = 1 if lines[best + 1] > lines[best - 1] else -1
    past = side * lines[best + side] / (lines[best] + lines[best + side])
    size = lines[best] / np.sinc(past)
    return (best + past) / CYCLES, size * (size**2 / 2 > MIN_TONE_SHARE * np.mean(rest**2))


def is_brief_run(spectra, first):
    shape, flanks = spectra[first], [c for c in (first - 1, first + 2) if 0 <= c < len(spectra)]
    alike = np.linalg.norm(spectra[first + 1] - shape) < TWIN_SHARE * np.linalg.norm(shape)
    return alike and np.linalg.norm(spectra[flanks]) ** 2 > FLANK_SHARE * np.linalg.norm(shape) ** 2


def find_steady(thds, phasors, count, least, counts=lambda first: True):
    runs = [(0, 0)]
    for first in range(len(thds) - count + 1):
        run, p = thds[first : first + count], phasors[first : first + count]
        if run.min() > least and run.max() < STEADY_RATIO ** ((count - 1) / 2) * run.min() and counts(first):
            leakage = LEAKAGE_RATIO * min(abs(np.diff(p)) / np.minimum(abs(p[1:]), abs(p[:-1])))
            if run.min() > leakage:
                runs.append((run.min(), leakage))
    return max(runs, key=lambda run: run[0])
