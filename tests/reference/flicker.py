import numpy as np

from reference.cyclewise import LIVE_PU, Finding, quantile, span

RATES = 0.05 + 0.004 * np.arange(168)
MIN_RATE, MAX_RATE = 0.06, 0.62
MIN_DEPTH, MAX_DEPTH = 0.01, 0.35
USUAL_SHARE, STEP_RATIO = 0.75, 2
MIN_EXPLAINED_SHARE = 0.35
MIN_SUPPLY_PU = 0.7
MOVE_SHARE = 0.3
RIDGE = 0.01


def findings(envelope, recorded):
    envelope = envelope[: int(2 * recorded)]
    changes = np.diff(np.log(np.maximum(envelope, LIVE_PU)))
    smooth = abs(changes) < STEP_RATIO * quantile(changes, USUAL_SHARE)
    smooth &= np.minimum(envelope[1:], envelope[:-1]) > LIVE_PU
    changes *= smooth
    angle = np.pi * RATES[:, None] * np.arange(len(changes))
    basis = np.stack([np.cos(angle), np.sin(angle)], axis=2) * smooth[:, None]
    moments = changes @ basis
    fits = np.linalg.solve(basis.swapaxes(1, 2) @ basis + RIDGE * np.eye(2), moments[..., None])[..., 0]
    explained = (fits * moments).sum(axis=1)
    best = explained.argmax()
    rate, swing = RATES[best], np.hypot(*fits[best])
    moves = abs(changes) > MOVE_SHARE * swing
    if not moves.any() or not MIN_RATE < rate < MAX_RATE or envelope.max() < MIN_SUPPLY_PU:
        return []
    first, stop = span(moves)
    if smooth[first:stop].sum() * rate > 2:
        swing = np.hypot(*np.linalg.lstsq(basis[best, first:stop], changes[first:stop])[0])
    depth = np.tanh(swing / (2 * np.sin(np.pi * rate / 2))) * (1 - (rate / 2) ** 2) / np.sinc(rate / 2)
    share = explained[best] / (changes @ changes)
    if not (MIN_DEPTH < depth < MAX_DEPTH and share > MIN_EXPLAINED_SHARE):
        return []
    return [Finding(first / 2, (stop + 1) / 2, depth, share * smooth.mean(), rate)]
