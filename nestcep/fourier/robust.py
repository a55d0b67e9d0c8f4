"""A fit of one periodic curve that wild rows and eclipses cannot pull, with its period and its sources' offsets."""

import numpy as np
from scipy import ndimage, stats

from nestcep.model import LinearGaussian
from nestcep.numerics import harmonics

# The prior width of harmonic j is the values' spread times exp(−decay · (j − 1)). The evidence chooses the decay,
# which runs from a narrow eclipse to a sinusoid.
DECAYS = (0.05, 0.15, 0.3, 0.5, 0.8, 1.3, 2.5)
# The prior width of the mean, in spreads of the values.
MEAN_WIDTH = 30
# Wild rows have a Cauchy distribution on each side of the curve, which is this many errors wide.
WILD_WIDTH = 10
# At first the errors are scaled to this share of the values' spread. The scale then falls by at most FASTEST_FALL a
# pass, so that the curve can follow the good rows before any of them is judged.
FIRST_SCALE, FASTEST_FALL = 0.5, 0.5
# The most of the rows that may be wild on one side, and the share with which the fit starts.
MOST_WILD, FIRST_WILD = 0.35, 0.1
# The orders through which a stiff start goes, and its passes at each.
STIFF_ORDERS, STIFF_PASSES = (2, 3, 5), 4
# A run of wild rows in phase is part of the curve if it is too long to come by chance this often.
CHANCE_OF_RUN = 0.002
# The most that one pass may move the phases of the first and last rows, in cycles: the curve's slope holds no further.
MAX_STEP = 0.05
# The fit has converged when three successive scores (ln L) lie within this range.
SETTLED = 0.05


def _spread(values: np.ndarray) -> float:
    """A standard deviation that the few wildest rows cannot inflate, but that a narrow eclipse still counts in."""
    return float(np.clip(values, *np.percentile(values, [2, 98], method="nearest")).std() or values.std())


class RobustFit:
    """Expectation-maximisation of a mixture: each row is good, or wild above the curve, or wild below it.

    The two sides have their own shares, so the shallow edges of eclipses are found with the deep middles. A row is
    judged by its distance from the fit to the other rows.

    `groups` (n,) numbers each row's source from 0. `frequency_sd` is the prior width of the `frequency`; 0 fixes it.
    With `keep_all`, no row is wild.

    Attributes
    ----------
    trust
        Each row's probability of being good.
    scale
        What the errors must be multiplied by.
    offsets, offset_sd
        Each source's offset from the mean of all the rows, and the width of their prior.
    slope
        The curve's derivative by the frequency at each row.
    score
        ln of the rows' predictive density, by which to compare periods.
    """

    def __init__(
        self,
        time: np.ndarray,
        values: np.ndarray,
        errors: np.ndarray,
        groups: np.ndarray,
        frequency: float,
        frequency_sd: float,
        keep_all: bool,
    ) -> None:
        self.time, self.values, self.errors = time - np.median(time), values - np.median(values), errors
        self.frequency, self.frequency_sd, self.first_frequency = frequency, frequency_sd, frequency
        self.frequency_err, self.spread = 0.0, _spread(values)
        members = groups[:, None] == np.arange(groups.max() + 1 if groups.any() else 0)
        self.offset_columns = members - members.mean(axis=0)
        self.offsets, self.offset_sd = np.zeros(members.shape[1]), self.spread
        self.scale, self.shares = FIRST_SCALE * self.spread / np.median(errors), np.full(2, FIRST_WILD)
        self.trust = 1 / (1 + (self.values / (3 * self.spread)) ** 4)
        self.slope, self.residuals, self.score = np.zeros(len(time)), self.values, -np.inf
        self.kept = np.full(len(time), keep_all)

    def iterate(self, order: int, passes: int) -> "RobustFit":
        """Refit the curve and judge the rows in turn, until the score settles or for so many `passes`."""
        scores = [np.inf, np.inf]
        for _ in range(passes):
            self._judge_rows(*self._fit_curve(order))
            scores.append(self.score)
            if np.ptp(scores[-3:]) < SETTLED:
                break
        return self

    def start_stiff(self) -> "RobustFit":
        """Begin with few harmonics, and a scale that the nearest rows set.

        A supple curve can bend to reach wild rows, and many shallow ones can hide in a large scale. This start avoids
        both, but it may disown a sharp feature, so it is tried beside the plain one.
        """
        for order in np.repeat(STIFF_ORDERS, STIFF_PASSES):
            self._judge_rows(*self._fit_curve(order))
            nearest = stats.median_abs_deviation(self.residuals / self.errors, scale="normal")
            self.scale = min(self.scale, self._floored(nearest))
            self.shares = np.maximum(self.shares, FIRST_WILD)
        return self

    def _floored(self, scale: float) -> float:
        """A scale that has not fallen too fast, nor to zero for values with no noise."""
        return max(scale, FASTEST_FALL * self.scale, 1e-6 * self.spread / np.median(self.errors))

    def _fit_curve(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """One weighted fit of the harmonics, mean, offsets and a step in frequency.

        Returns each row's leverage, and the variance of the curve there.
        """
        angle, size = 2 * np.pi * self.frequency * self.time, 2 * order
        shape = harmonics.columns(angle, order)
        design = np.column_stack([shape, np.ones(len(angle)), self.offset_columns, self.slope])
        weights = self.trust / (self.scale * self.errors) ** 2
        white = np.column_stack([design, self.values]) * np.sqrt(weights)[:, None]
        gram, prior_mean = white.T @ white, np.zeros(design.shape[1])
        prior_mean[-1] = self.first_frequency - self.frequency
        others = [MEAN_WIDTH * self.spread, *[self.offset_sd] * len(self.offsets), self.frequency_sd or 1.0]
        widths = (self.spread * np.exp(-decay * np.repeat(np.arange(order), 2)) for decay in DECAYS)
        fits = (LinearGaussian.from_gram(gram, 0.0, prior_mean, np.append(sd, others)) for sd in widths)
        fit = max(fits, key=lambda own: own.log_evidence)
        self.residuals, self.offsets = self.values - design @ fit.mean, fit.mean[size + 1 : -1]
        if len(self.offsets):
            # The offsets sum to zero, so one direction keeps its prior variance, and says nothing of their width.
            squares = self.offsets @ self.offsets + np.diag(fit.covariance)[size + 1 : -1].sum() - self.offset_sd**2
            self.offset_sd = np.sqrt(max(squares / (len(self.offsets) - 1), (1e-6 * self.spread) ** 2))
        pulls = design @ fit.covariance
        variance = (pulls * design).sum(axis=1)
        leverage = np.minimum(variance * weights, 1 - 1e-9)
        if self.frequency_sd:
            most = MAX_STEP / np.abs(self.time).max()
            self.frequency += np.clip(fit.mean[-1], -most, most)
            # A few rows on the steep parts may fix the frequency, and the curve bends to meet them. The jackknife
            # (HC3 of MacKinnon & White 1985) allows for that: it sums the squared steps on leaving out each row.
            steps = pulls[:, -1] * weights * self.residuals / (1 - leverage)
            self.frequency_err = float(np.sqrt(max(fit.covariance[-1, -1], steps @ steps)))
            self.slope = 2 * np.pi * self.time * (shape @ harmonics.differentiate(fit.mean[:size]))
        return leverage, variance

    def _judge_rows(self, leverage: np.ndarray, variance: np.ndarray) -> None:
        """Update each row's trust, the shares of wild rows, the scale of the errors and the score."""
        width = np.sqrt((self.scale * self.errors) ** 2 + variance / (1 - leverage))
        deviation = self.residuals / (1 - leverage) / width
        side = (deviation > 0).astype(int)
        # The scale comes from few rows in a short series, so a good row's deviation is Student's t.
        freedom = max(self.trust.sum() - leverage.sum(), 1.0)
        log_good = np.log1p(-self.shares.sum()) + stats.t.logpdf(deviation, freedom)
        log_wild = np.log(2 * self.shares[side]) + stats.cauchy.logpdf(deviation, scale=WILD_WIDTH)
        log_either = np.where(self.kept, log_good, np.logaddexp(log_good, log_wild))
        self.trust, self.score = np.exp(log_good - log_either), float((log_either - np.log(width)).sum())
        counts = np.bincount(side, 1 - self.trust, minlength=2)
        self.shares = np.minimum((counts + 0.5) / (len(side) + 1), MOST_WILD)
        self.scale = self._floored(np.sqrt(self.trust @ (self.residuals / self.errors) ** 2 / freedom))

    def keep_features(self) -> bool:
        """Trust for good the wild rows that are a sharp feature of the curve, such as an eclipse at this period.

        Those are on one side, follow one another in phase, and come from several cycles. Returns whether any are.
        """
        phase = self.frequency * self.time % 1
        order, before = np.argsort(phase), self.kept.sum()
        for on_side in self.residuals > 0, self.residuals < 0:
            wild = (on_side & (self.trust < 0.5))[order]
            if not wild.any():
                continue
            length = max(int(np.ceil(np.log(CHANCE_OF_RUN / len(wild)) / np.log(wild.mean()))), 3)
            # Two turns, so that a run through phase 0 is whole.
            runs, count = ndimage.label(ndimage.binary_opening(np.tile(wild, 2), np.ones(length)))
            for run in range(1, count + 1):
                rows = np.tile(order, 2)[runs == run]
                if np.ptp(self.time[rows]) * self.frequency > 0.5:
                    self.kept[rows] = True
        return bool(self.kept.sum() > before)
