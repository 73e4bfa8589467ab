"""How well a constant, a step, a sinusoid, and a step times a sinusoid fit the envelope."""

import numpy as np

from reference.waveshape.scales import FRAMES, log, margin


class Fit:
    """envelope ~ level * swing, where `step` fits the first factor and `sinusoid` the second."""

    def __init__(self, envelope):
        self.envelope = envelope
        self.level = self.trust = self.swing = np.ones(FRAMES)

    @property
    def misfit(self):
        return np.sqrt(np.mean(self.trust * (self.envelope - self.level * self.swing) ** 2))

    def step(self):
        sums, weights = np.pad(
            np.cumsum([self.swing * self.envelope, self.swing**2], axis=1), ((0, 0), (1, 0))
        )
        sums -= sums[-1] / weights[-1] * weights
        firsts, stops = np.add(np.triu_indices(FRAMES, 1), 1)
        excess, weight = sums[stops] - sums[firsts], weights[stops] - weights[firsts]
        best = np.argmax(excess**2 / (weight * (weights[-1] - weight)))
        first, stop, centre = firsts[best], stops[best], np.arange(FRAMES) + 0.5
        last = stop if stop < FRAMES else np.inf
        inside = (first < centre) & (centre < last)
        self.trust = np.where(np.minimum(abs(centre - first), abs(centre - last)) < 1, 1e-3, 1)
        self.inner, self.outer = (
            np.average(self.envelope / self.swing, weights=part * self.trust * self.swing**2)
            for part in (inside, ~inside)
        )
        self.level, self.share = np.where(inside, self.inner, self.outer), inside.mean()
        return self

    def _regress(self, angle):
        """Ridge regression on a sinusoid: what it explains, its offset, its depth and its samples."""
        t = angle * (np.arange(FRAMES) - FRAMES // 2)
        basis = np.array([np.cos(t), np.sin(t)])
        weight, data = self.trust * self.level**2, self.trust * self.level * self.envelope
        total, moments = weight.sum() + 1e-4, basis @ weight
        gram = basis * weight @ basis.T - np.outer(moments, moments) / total
        gram += 0.003 * (total + 1) * np.eye(2) + np.diag([0, 1e-4])
        target = basis @ data - data.sum() * moments / total
        pair = np.linalg.solve(gram, target)
        return pair @ target, (data.sum() - pair @ moments) / total, np.hypot(*pair), pair @ basis

    def sinusoid(self):
        def best_of(angles):
            return max(angles, key=lambda angle: self._regress(angle)[0])

        self.rate = best_of(np.arange(2, 16) / 16)
        for spacing in (1 / 32, 1 / 64, 1 / 128):
            self.rate = best_of([self.rate, self.rate - spacing, self.rate + spacing])
        _, offset, depth, wave = self._regress(self.rate)
        offset = max(offset, 0.01)
        self.swing, self.depth = np.clip(1 + wave / offset, 0.5, 1.5), min(depth / offset, 1)
        self.level = self.level * offset
        return self


def _describe_step(fit):
    low, high = sorted([fit.inner, fit.outer])
    ratio, step = low / (high + 1e-3), high - low
    return [
        log(step, 0.01),
        margin(np.array([ratio, ratio, low, low]), [0.93, 0.1, 0.1, 0.92], [0.03, 0.01, 0.01, 0.04]),
        margin(np.array([high, low + high, fit.inner - fit.outer]), [1.08, 2, 0], [0.04, 0.08, 0.08]),
        min(fit.share, 1 - fit.share) * step / (step + 0.05),
    ]


def describe(envelope, noise):
    """The columns, and the best fit."""
    floor = 0.1 * noise + 0.001
    fit, rival = Fit(envelope).step(), Fit(envelope).sinusoid()
    stepped, swung = fit.misfit + floor, rival.misfit + floor
    columns = [*_describe_step(fit), log(rival.depth, 0.005), margin(np.r_[swung, stepped] / floor, 3.5, 1.5)]
    fit.sinusoid().step().sinusoid().step()
    rival.step().sinusoid().step().sinusoid().step()
    fit = min(fit, rival, key=lambda each: each.misfit)
    both = fit.misfit + floor
    columns += [
        *_describe_step(fit),
        log(fit.depth, 0.005),
        margin(fit.depth, 0.06, 0.03),
        fit.rate * fit.depth / (fit.depth + 0.02),
        np.log([stepped, swung, both]),
        [both / stepped, both / swung, (stepped - swung) / (stepped + swung)],
        margin(fit.depth * max(fit.inner, fit.outer) / both, 4, 2),
        log(np.sort(abs(envelope[2:] - envelope[:-2]))[[9, 18, 28, 36]], 0.005),
        margin(np.sort(envelope)[[1, 0, 38]], [0.1, 0.85, 1.15], [0.03, 0.1, 0.1]),
    ]
    return columns, fit
