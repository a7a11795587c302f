"""Evidence times prior: samples, the best pose, marginals and the log evidence, all exact."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pslib.errors import InputError
from pslib.inference import draws, messages
from pslib.inference.prior import Prior

# Evidence counts as at most this far below its template's best, in nats, so that one hidden part
# cannot zero a pose (thesis §3.5).
FLOOR = 60.0
_TOP = {np.float32: 2.0**60, np.float64: 2.0**500}  # volumes hold values from 1 / top to top
_SINGLE_PRECISION_REACH = -62.0  # below this log mass, values that float32 dropped might matter


class NoPoseFits(InputError):
    pass


class Samples(NamedTuple):
    states: np.ndarray  # (N, P, 4)
    views: np.ndarray  # (N,)
    scores: np.ndarray  # (N,) log of prior times evidence; comparable across views


class _Pass(NamedTuple):
    """Messages gathered toward the root. Each volume is known up to a factor."""

    alpha: np.ndarray  # by slot: a part's evidence times its children's messages (eq. 2.18)
    mixed: np.ndarray  # (V, P - 1): the same, convolved over foreshortening and orientation
    log_factors: np.ndarray  # (V,): what makes the root's alpha, times its prior, a joint probability
    tables: tuple[np.ndarray, ...]
    masks: np.ndarray
    maximum: bool


class Posterior:
    """The distribution over poses, given (T, S, O, rows, columns) log evidence for each template.

    Every anchor, and every joint that a parent offers, lies on the grid.
    """

    def __init__(self, prior: Prior, evidence: np.ndarray) -> None:
        self.prior, self.evidence, self.shape = prior, np.ascontiguousarray(evidence), evidence.shape[1:]
        self._peaks = evidence.reshape(len(evidence), -1).max(axis=1).astype(float)
        if not np.isfinite(self._peaks).all():
            raise ValueError("evidence must not be NaN, and each template needs a finite best value")
        self._pitch = messages.pitch_of(self.shape[2] * self.shape[3])
        # A leaf's alpha is its template's likelihood, which comes first. The others have their own slots.
        self._slots, inner = prior.template_of.copy(), np.unique(prior.parents[1:])
        self._slots[:, inner] = len(evidence) + np.arange(self._slots[:, inner].size).reshape(
            len(prior.views), -1
        )

    @cached_property
    def view_log_evidence(self) -> np.ndarray:
        """(V,): the log of prior times evidence, summed over all poses of each view."""
        with np.errstate(divide="ignore"):
            return self._sums.log_factors + np.log([mass[-1] for mass in self._root_mass])

    @property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self.view_log_evidence))

    @property
    def view_probabilities(self) -> np.ndarray:
        return np.exp(self.view_log_evidence - self.log_evidence)

    def sample(
        self, count: int, seed: int = 0, views: Literal["posterior", "prior"] = "posterior"
    ) -> Samples:
        """Independent samples, in the order drawn. The thesis picks each one's view by the prior alone."""
        uniforms = np.random.default_rng(seed).random((count, len(self.prior.parents), 3))
        possible = np.isfinite(self.view_log_evidence)
        shares = (self.prior.views * possible if views == "prior" else self.view_probabilities).cumsum()
        chosen, roots = shares.searchsorted(uniforms[:, 0, 2] * shares[-1], "right"), np.empty(count, int)
        for view, mass in enumerate(self._root_mass):
            own = chosen == view
            roots[own] = draws.draw_roots(self._sums.alpha[self._slots[view, 0]], mass, uniforms[own, 0])
        return self._descend(self._sums, roots, chosen, uniforms)

    def best(self) -> Samples:
        """The most probable pose, as one sample."""
        scores = self.best_scores()
        return self.best_at(np.array([np.unravel_index(scores.argmax(), scores.shape)]))

    def best_scores(self) -> np.ndarray:
        """(rows, columns): the score of the best pose whose root is anchored at each cell."""
        with np.errstate(divide="ignore"):
            by_view = np.log([self._root(self._maxima, view).max(axis=0) for view in self._views])
        return (by_view + self._maxima.log_factors[:, None, None]).max(axis=0)

    def best_at(self, cells: np.ndarray) -> Samples:
        """The best pose whose root is anchored at each of these (N, 2) rows and columns."""
        places = cells[:, 0] * self.shape[3] + cells[:, 1]
        planes = self._maxima.alpha.reshape(-1, *self.shape[:2], self._pitch)
        roots = np.array([planes[slot][..., places] for slot in self._slots[:, 0]])
        with np.errstate(divide="ignore"):
            weights = self.prior.roots[..., None]
            scores = np.log(np.where(weights > 0, roots, 0) * weights)
        scores += self._maxima.log_factors[:, None, None, None]
        if not np.isfinite(scores.max(axis=(0, 1, 2))).all():
            raise ValueError("no pose is anchored at a cell whose best score is -inf")
        views, plane = divmod(scores.reshape(-1, len(cells)).argmax(axis=0), self.shape[0] * self.shape[1])
        uniforms = np.zeros((len(cells), len(self.prior.parents), 3))
        return self._descend(self._maxima, plane * self._pitch + places, views, uniforms)

    def marginals(self) -> np.ndarray:
        """(P, S, O, rows, columns): each part's probability of each state, over all views."""
        prior, upward, top = self.prior, self._gather(np.float64, False, zeroed=True)[0], _TOP[np.float64]
        total = np.zeros((len(prior.parents), *self.shape))
        ones, still, unmoved = np.full(upward.alpha.shape[1], top), np.ones(1), 0 * self._shifts[0, 0]
        scales, turns, planes = map(np.arange, (*self.shape[:2], len(unmoved)))

        def delivered(
            source: np.ndarray, down: np.ndarray, across: np.ndarray, shifts: np.ndarray
        ) -> np.ndarray:
            scaled, out = messages.blank((2, len(source)), np.float64)
            np.divide(source, source.max(), out=scaled)
            messages.deliver(
                scaled, down, across, shifts, planes, upward.masks, self.shape[2:], top, top, False, ones, out
            )
            return out / top

        for view in np.flatnonzero(self.view_probabilities).tolist():
            belief = upward.alpha[self._slots[view]]
            belief[0] = 0
            self._volume(belief[0])[prior.roots[view] > 0] = self._root(upward, view)
            for part, parent in enumerate(prior.parents[1:], 1):
                # The parent's belief, without what this part told it, goes back down.
                stretch, turn, down, across, boxes = (table[view, part] for table in upward.tables)
                shifts, others = self._shifts[view, part], belief[parent] / belief[parent].max()
                message = delivered(upward.mixed[view, part - 1], down, across, shifts)
                others = delivered(
                    np.divide(others, message, out=0 * message, where=message > 0), still, still, -shifts
                )
                others = delivered(others, down[::-1].copy(), across[::-1].copy(), unmoved)
                backward = stretch[::-1].copy(), np.roll(turn[::-1], 1), boxes[:0]
                messages.mix(others, *backward, turns, turns, scales, False, message)
                belief[part] *= message
            shares = self.view_probabilities[view] / belief.sum(axis=1)
            total += self._volume(belief * shares[:, None])
        return total

    def score(self, states: np.ndarray, views: np.ndarray) -> np.ndarray:
        """(N,): the log of prior times evidence of (N, P, 4) states, the thesis's "scaled posterior"."""
        prior = self.prior
        tables = prior.stretch, prior.turn, prior.down, prior.across
        roots = prior.views[:, None, None] * prior.roots
        return draws.log_scores(
            self.evidence, self._peaks - FLOOR, prior.template_of, prior.parents, roots, tables, prior.joints,
            states, views,
        )  # fmt: skip

    @property
    def _views(self) -> range:
        return range(len(self.prior.views))

    @property
    def _shifts(self) -> np.ndarray:
        return self.prior.joints.reshape(*self._slots.shape, -1, 2)

    def _volume(self, flat: np.ndarray) -> np.ndarray:
        """A view of (..., planes × pitch) as (..., S, O, rows, columns)."""
        planes = flat.reshape(*flat.shape[:-1], -1, self._pitch)[..., : self.shape[2] * self.shape[3]]
        return planes.reshape(*flat.shape[:-1], *self.shape)

    def _root(self, upward: _Pass, view: int) -> np.ndarray:
        """(planes, rows, columns): the root's alpha times its prior, where that is not 0."""
        weights = self.prior.roots[view].astype(upward.alpha.dtype)
        return (
            self._volume(upward.alpha[self._slots[view, 0]])[weights > 0] * weights[weights > 0, None, None]
        )

    @cached_property
    def _root_mass(self) -> list[np.ndarray]:
        roots = zip(self._slots[:, 0], self.prior.roots)
        return [draws.running_mass(self._sums.alpha[slot], leans.ravel()) for slot, leans in roots]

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
            raise NoPoseFits("no pose that the model allows fits in the box")
        return upward

    def _gather(
        self, dtype: type[np.floating], maximum: bool, zeroed: bool = False
    ) -> tuple[_Pass, np.ndarray]:
        """The pass, and for each view the least log mass that any path from a leaf to the root kept."""
        prior, top, templates = self.prior, _TOP[dtype], len(self.evidence)
        (views, parts), planes = self._slots.shape, self.shape[0] * self.shape[1]
        slots = max(self._slots.max() + 1, templates)
        # One allocation, which the allocator can reuse: fresh pages cost more than the arithmetic.
        volumes = messages.blank((slots + views * (parts - 1), planes * self._pitch), dtype, zeroed)
        alpha, mixed = volumes[:slots], volumes[slots:].reshape(views, parts - 1, volumes.shape[1])
        mixed[..., :16] = mixed[..., -16:] = alpha[-1, -16:] = 0  # a blur reads a little past a volume's ends
        flat = self.evidence.reshape(templates, planes, -1)
        likelihood = alpha[:templates].reshape(templates, planes, self._pitch)
        messages.exponents(flat, self._peaks, FLOOR, np.log(top), likelihood)
        np.exp(likelihood, out=likelihood)
        likelihood[..., flat.shape[2] :] = 0

        tables = tuple(
            one.astype(dtype) for one in (prior.stretch, prior.turn, prior.down, prior.across, prior.boxes)
        )
        masks = messages.column_masks(self.shape[2], self.shape[3], prior.reach, dtype)
        taken, kept, peaks = messages.gather(
            alpha, self._slots, mixed, prior.parents, prior.template_of, prior.reachable, tables,
            self._shifts, masks, self.shape[2:], top, maximum,
        )  # fmt: skip
        log_factors = np.log(prior.views / top) + self._peaks[prior.template_of].sum(axis=1) + taken
        with np.errstate(divide="ignore"):
            log_mass = kept + np.log((peaks * prior.roots.reshape(views, -1)).max(axis=1) / top)
        return _Pass(alpha, mixed, log_factors, tables, masks, maximum), log_mass

    def _descend(self, upward: _Pass, roots: np.ndarray, views: np.ndarray, uniforms: np.ndarray) -> Samples:
        states = draws.descend(
            upward.alpha, self._slots, upward.mixed, self.prior.parents, upward.tables, self.prior.joints,
            self.shape[2:], roots, views, uniforms, upward.maximum,
        )  # fmt: skip
        return Samples(states, views, self.score(states, views))
