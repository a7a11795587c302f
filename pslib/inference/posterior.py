"""Evidence times prior: samples, the best pose, marginals and the log evidence, all exact."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import logsumexp

from pslib.errors import InputError
from pslib.inference import messages
from pslib.inference.prior import Prior

# Evidence counts as at most this far below its template's best, in nats, so that one hidden part
# cannot zero a pose (thesis §3.5).
FLOOR = 60.0
_SINGLE_PRECISION_REACH = -66.0  # below this log mass, values that underflowed in float32 might matter


class Samples(NamedTuple):
    states: np.ndarray  # (N, P, 4)
    views: np.ndarray  # (N,)
    scores: np.ndarray  # (N,) log of prior times evidence; comparable across views


@dataclass(frozen=True)
class _Pass:
    """Messages gathered toward the root. Each volume is known up to a factor."""

    alpha: (
        np.ndarray
    )  # (V, P, S, O, rows, columns): a part's evidence times its children's messages (eq. 2.18)
    blurred: np.ndarray  # the same, convolved over x and y
    log_factors: np.ndarray  # (V,): what makes the root's alpha a joint probability
    maximum: bool


class Posterior:
    """The distribution over poses, given (T, S, O, rows, columns) log evidence for each template.

    Every anchor, and every joint that a parent offers, lies on the grid.
    """

    def __init__(self, prior: Prior, evidence: np.ndarray) -> None:
        self.prior = prior
        self.shape = evidence.shape[1:]
        self._peaks = evidence.max(axis=(1, 2, 3, 4)).astype(float)
        if not np.isfinite(self._peaks).all():
            raise ValueError("evidence must not be NaN, and each template needs a finite best value")
        self.evidence = evidence
        self._columns = np.tile(np.arange(self.shape[3], dtype=np.int32), self.shape[2])

    @cached_property
    def view_log_evidence(self) -> np.ndarray:
        """(V,): the log of prior times evidence, summed over all poses of each view."""
        with np.errstate(divide="ignore"):
            totals = self._sums.alpha[:, 0].sum(axis=(1, 2, 3, 4), dtype=float)
            return self._sums.log_factors + np.log(totals)

    @property
    def log_evidence(self) -> float:
        return float(logsumexp(self.view_log_evidence))

    @property
    def view_probabilities(self) -> np.ndarray:
        return np.exp(self.view_log_evidence - self.log_evidence)

    def sample(
        self, count: int, seed: int = 0, views: Literal["posterior", "prior"] = "posterior"
    ) -> Samples:
        """Independent samples, in the order drawn. The thesis picks each one's view by the prior alone."""
        generator = np.random.default_rng(seed)
        possible = np.isfinite(self.view_log_evidence)
        shares = self.prior.views * possible if views == "prior" else self.view_probabilities
        chosen = generator.choice(len(shares), count, p=shares / shares.sum())
        roots = np.empty(count, int)
        for view in np.unique(chosen):
            cumulative = self._sums.alpha[view, 0].cumsum(dtype=float)
            targets = generator.random(np.count_nonzero(chosen == view)) * cumulative[-1]
            roots[chosen == view] = np.searchsorted(cumulative, targets, side="right")
        return self._descend(self._sums, roots, chosen, generator.random((len(self.prior.parents), count, 2)))

    def best(self) -> Samples:
        """The most probable pose, as one sample."""
        scores = self.best_scores()
        return self.best_at(np.array([np.unravel_index(scores.argmax(), scores.shape)]))

    def best_scores(self) -> np.ndarray:
        """(rows, columns): the score of the best pose whose root is anchored at each cell."""
        with np.errstate(divide="ignore"):
            by_view = np.log(self._maxima.alpha[:, 0].max(axis=(1, 2)))
        return (by_view + self._maxima.log_factors[:, None, None]).max(axis=0)

    def best_at(self, cells: np.ndarray) -> Samples:
        """The best pose whose root is anchored at each of these (N, 2) rows and columns."""
        with np.errstate(divide="ignore"):
            scores = np.log(self._maxima.alpha[:, 0][..., cells[:, 0], cells[:, 1]])
        scores = scores + self._maxima.log_factors[:, None, None, None]
        views, *planes = np.unravel_index(scores.reshape(-1, len(cells)).argmax(axis=0), scores.shape[:3])
        roots = np.ravel_multi_index((*planes, *cells.T), self.shape)
        return self._descend(self._maxima, roots, views, np.zeros((len(self.prior.parents), len(cells), 2)))

    def marginals(self) -> np.ndarray:
        """(P, S, O, rows, columns): each part's probability of each state, over all views."""
        prior, upward = self.prior, self._gather(np.float64, maximum=False)[0]
        total = np.zeros(upward.alpha.shape[1:])
        message, spread = np.empty((2, total[0].size))
        ones = np.ones_like(message)
        for view in np.flatnonzero(self.view_probabilities):
            belief = upward.alpha[view].reshape(len(total), -1)
            belief[0] /= belief[0].sum()
            for part, parent in enumerate(prior.parents[1:], 1):
                # The parent's belief at the joint, without what this part told it, goes back down.
                stretch, turn, down, across = self._tables(view, part, np.float64)
                no_boxes = prior.boxes[view, part, :0]
                messages.mix(upward.blurred[view, part].ravel(), stretch, turn, no_boxes, False, message)
                shifts = -prior.joints[view, part].reshape(-1, 2)
                messages.multiply_shifted(ones, belief[parent], shifts, self._columns, 1.0, spread)
                np.divide(spread, message, out=spread, where=message > 0)
                messages.mix(spread, stretch[::-1].copy(), np.roll(turn[::-1], 1), no_boxes, False, message)
                messages.blur(message, down[::-1].copy(), across[::-1].copy(), self._columns, False, spread)
                belief[part] *= spread
            total += self.view_probabilities[view] * belief.reshape(total.shape)
        return total

    def score(self, states: np.ndarray, views: np.ndarray) -> np.ndarray:
        """(N,): the log of prior times evidence of (N, P, 4) states, the thesis's "scaled posterior"."""
        return self.prior.log_probability(states, views) + self.part_evidence(states, views).sum(axis=1)

    def part_evidence(self, states: np.ndarray, views: np.ndarray) -> np.ndarray:
        """(N, P)"""
        templates = self.prior.template_of[views]
        return np.maximum(
            self.evidence[templates, *np.moveaxis(states, -1, 0)], self._peaks[templates] - FLOOR
        )

    @cached_property
    def _sums(self) -> _Pass:
        return self._gather_precisely(maximum=False)

    @cached_property
    def _maxima(self) -> _Pass:
        return self._gather_precisely(maximum=True)

    def _gather_precisely(self, maximum: bool) -> _Pass:
        """Single precision is twice as fast, and is enough unless the parts' evidence disagrees wildly."""
        upward, log_mass = self._gather(np.float32, maximum)
        if log_mass.min() < _SINGLE_PRECISION_REACH:
            del upward
            upward, log_mass = self._gather(np.float64, maximum)
        if not np.isfinite(log_mass).any():
            raise InputError("no pose that the model allows fits in the box")
        return upward

    def _gather(self, dtype: type[np.floating], maximum: bool) -> tuple[_Pass, np.ndarray]:
        """The pass, and for each view the least log mass that any path from a leaf to the root kept."""
        prior = self.prior
        views, parts = prior.template_of.shape
        # One allocation, which the allocator can reuse: fresh pages cost more than the arithmetic.
        volumes = np.empty((2 * views * parts + len(self.evidence) + 1, self.evidence[0].size), dtype)
        alpha, blurred = volumes[: 2 * views * parts].reshape(2, views, parts, -1)
        likelihood, message = volumes[2 * views * parts : -1], volumes[-1]
        np.subtract(
            self.evidence.reshape(likelihood.shape), self._peaks[:, None].astype(dtype), out=likelihood
        )
        np.exp(np.maximum(likelihood, -FLOOR, out=likelihood), out=likelihood)

        log_factors = np.log(prior.views) + self._peaks[prior.template_of].sum(axis=1)
        kept = np.zeros((views, parts))
        for view in range(views):
            current = [likelihood[template] for template in prior.template_of[view]]
            for part in range(parts - 1, 0, -1):
                parent = prior.parents[part]
                if part not in prior.parents:
                    alpha[view, part] = current[part]
                stretch, turn, down, across = self._tables(view, part, dtype)
                messages.blur(current[part], down, across, self._columns, maximum, blurred[view, part])
                boxes = prior.boxes[view, part].astype(dtype)
                largest = messages.mix(blurred[view, part], stretch, turn, boxes, maximum, message)
                largest = max(largest, float(np.finfo(dtype).tiny))
                shifts = prior.joints[view, part].reshape(-1, 2)
                gain = dtype(1 / largest)
                messages.multiply_shifted(
                    current[parent], message, shifts, self._columns, gain, alpha[view, parent]
                )
                current[parent] = alpha[view, parent]
                log_factors[view] += np.log(largest)
                kept[view, parent] = min(kept[view, parent], kept[view, part] + np.log(largest))
            leans = prior.root[view, :, None].astype(dtype)
            planes = (*self.shape[:2], -1)
            np.multiply(current[0].reshape(planes), leans, out=alpha[view, 0].reshape(planes))
        with np.errstate(divide="ignore"):
            log_mass = kept[:, 0] + np.log(alpha[:, 0].max(axis=1))
        shape = (views, parts, *self.shape)
        return _Pass(alpha.reshape(shape), blurred.reshape(shape), log_factors, maximum), log_mass

    def _tables(self, view: int, part: int, dtype: type[np.floating]) -> list[np.ndarray]:
        tables = self.prior.stretch, self.prior.turn, self.prior.down, self.prior.across
        return [table[view, part].astype(dtype) for table in tables]

    def _descend(self, upward: _Pass, roots: np.ndarray, views: np.ndarray, uniforms: np.ndarray) -> Samples:
        states = np.empty((len(self.prior.parents), len(roots), 4), int)
        states[0] = np.transpose(np.unravel_index(roots, self.shape))
        for view in np.unique(views):
            own = np.flatnonzero(views == view)
            for part, parent in enumerate(self.prior.parents[1:], 1):
                states[part, own] = messages.descend(
                    upward.alpha[view, part],
                    upward.blurred[view, part],
                    self.prior.joints[view, part],
                    *self._tables(view, part, np.float64),
                    states[parent, own],
                    uniforms[part, own],
                    upward.maximum,
                )
        states = states.transpose(1, 0, 2)
        return Samples(states, views, self.score(states, views))
