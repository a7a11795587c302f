"""A pictorial structure: a body, its sources of evidence, a prior, and the way from a picture to a pose."""

from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from pslib.appearance.source import Arrays, Examples, find_source
from pslib.appearance.widths import fit_widths
from pslib.appearance.window import Window
from pslib.body.boxes import Box, box_size, grow, joint_box
from pslib.body.fitting import fit_body, with_mirror_images
from pslib.body.grid import COLUMN, ROW, Grid
from pslib.body.pose import Proposal
from pslib.body.shapes import Body
from pslib.body.skeleton import Sides, Skeleton
from pslib.data.archive import inside, under
from pslib.errors import InputError
from pslib.inference.learning import fit_prior
from pslib.inference.posterior import NoPoseFits, Posterior, Samples
from pslib.inference.prior import Prior
from pslib.scene.search import Search
from pslib.selection.decision import decide
from pslib.selection.rescoring import terms
from pslib.selection.whole_body import fit_whole_body
from pslib.settings import Settings

_BODY_ARRAYS = ("views", "templates", "template_of", "lengths", "widths", "joints")


class Structure:
    def __init__(self, skeleton: Skeleton, settings: Settings, learned: Arrays) -> None:
        self.settings, self.learned = settings, learned
        self.body = _body(skeleton, settings.grid, learned)
        self.prior = Prior(**inside("prior", learned))
        self.sources = [
            find_source(name)(self.body, settings, inside(f"source/{name}", learned))
            for name in settings.appearance
        ]
        self.needs_background = any(source.needs_background for source in self.sources)
        self.sides: Sides = "body" if any(source.sides == "body" for source in self.sources) else "picture"
        self._whole_body = inside("whole_body", learned)

    @classmethod
    def learn(cls, examples: Examples, settings: Settings) -> Arrays:
        sources = [find_source(name) for name in settings.appearance]
        if examples.background is None and any(source.needs_background for source in sources):
            raise InputError(no_background(settings))
        learned = cls.learn_geometry(examples, settings)
        body = _body(examples.dataset.skeleton, settings.grid, learned)
        for source in sources:
            prefix = f"source/{source.name}"
            earlier = None if examples.earlier is None else inside(prefix, examples.earlier)
            learned |= under(prefix, source.learn(replace(examples, earlier=earlier), body, settings))
        return learned

    @staticmethod
    def learn_geometry(examples: Examples, settings: Settings) -> Arrays:
        """The trapezoids and the priors."""
        skeleton, (keypoints, views) = examples.dataset.skeleton, examples.keypoints_and_views()
        learned = under(
            "whole_body", fit_whole_body(skeleton, keypoints / settings.grid.person_height, settings.seed)
        )
        keypoints, views = with_mirror_images(skeleton, keypoints, views)
        body = fit_body(
            skeleton,
            settings.grid,
            keypoints,
            views,
            lambda_length=settings.lambda_length,
            share_templates=settings.share_templates,
        )
        body = replace(body, widths=fit_widths(examples, body))
        learned |= under("body", {name: np.array(getattr(body, name)) for name in _BODY_ARRAYS})
        return learned | Structure.learn_priors(body, examples, settings)

    @staticmethod
    def learn_priors(body: Body, examples: Examples, settings: Settings) -> Arrays:
        keypoints, views = with_mirror_images(body.skeleton, *examples.keypoints_and_views())
        learned: Arrays = {}
        for prefix, grid in (("prior", settings.grid), ("coarse/prior", _coarser(settings.grid))):
            prior = fit_prior(
                replace(body, grid=grid),
                keypoints,
                views,
                lambda_mixing=settings.lambda_mixing,
                family=settings.prior,
                pyramid_levels=settings.pyramid_levels,
                lean_slack=settings.lean_slack,
                learn_root_scale=settings.root_scale == "learned",
            )
            learned |= under(prefix, {field.name: getattr(prior, field.name) for field in fields(prior)})
        return learned

    def window(self, image: np.ndarray, box: Box, background: np.ndarray | None) -> Window:
        window = Window(image, box, background, self.settings.grid, self.settings.box_margin)
        if not self.settings.coarse_to_fine:
            return window
        # §3.5: the fine grid covers only the anchors that a coarse search finds likely.
        rough = self._coarse.window(image, box, background)
        states = self._coarse.posterior(rough).sample(100, self.settings.seed).states
        anchors = rough.to_picture(states[..., [COLUMN, ROW]].reshape(-1, 2) * rough.grid.step)
        return replace(window, region=grow(joint_box(anchors), rough.grid.step / rough.scale), margin=0)

    def summed_evidence(self, window: Window) -> np.ndarray:
        """(templates, scales, orientations, rows, columns): the sum over the sources (eq. 3.5)."""
        evidence = self.sources[0].evidence(window).astype(np.float32, copy=False)
        for source in self.sources[1:]:
            evidence += source.evidence(window)
        return evidence

    def evidence(self, window: Window) -> np.ndarray:
        """That sum, sharpened, and with room for hidden parts."""
        evidence = self.summed_evidence(window)
        if self.settings.sharpness != 1:
            evidence *= self.settings.sharpness
        if hidden := self.settings.occlusion:
            # A hidden part's image is as likely as that of a placement drawn at random (§4.3.1).
            peaks = evidence.max(axis=(1, 2, 3, 4), keepdims=True)
            likelihood = np.exp(np.maximum(evidence - peaks, -80))
            mean = likelihood.mean(axis=(1, 2, 3, 4), keepdims=True)
            evidence = np.log((1 - hidden) * likelihood + hidden * mean) + peaks
        return evidence

    def posterior(self, window: Window) -> Posterior:
        return Posterior(self.prior, self.evidence(window))

    def propose(
        self, image: np.ndarray, box: Box | None, background: np.ndarray | None, samples: int, seed: int
    ) -> Proposal:
        window = self.window(image, box or (0, 0, image.shape[1] - 1, image.shape[0] - 1), background)
        views = self.settings.view_choice
        if not self.settings.occlusion:
            window.planes = self.prior.planes
        try:
            drawn = self.posterior(window).sample(samples, seed, views)
        except NoPoseFits:  # such as a flat box, for a model that has only seen people stand
            window = replace(window, region=grow(window.box, box_size(window.box) / 2))
            drawn = self.posterior(window).sample(samples, seed, views)
        proposal = self.select(window, drawn)
        for source in self.sources:
            proposal = source.polish(window, proposal)
        return proposal

    def select(self, window: Window, samples: Samples) -> Proposal:
        """Rank the samples and choose the pose: by the posterior, as the thesis does, or by rescoring."""
        body, rescoring = self.body, self.settings.rescoring
        keypoints = body.keypoints(samples.states, samples.views)
        if self.settings.selection == "posterior":
            merit, weights = samples.scores, np.full(len(keypoints), 1 / len(keypoints))
            chosen = keypoints[merit.argmax()]
        else:
            found = terms(body, self._whole_body, self.settings, window, keypoints, samples.views)
            # Samples come as often as the tree believes them, so their weights hold only what is new.
            gain = sum(
                getattr(rescoring, name) * term for name, term in (found | {"tree": samples.scores}).items()
            )
            weights = np.exp(gain - np.max(gain))
            weights /= weights.sum()
            size, recombine, refine = body.grid.person_height, rescoring.recombine, rescoring.refine
            chosen, merit = decide(
                body.skeleton, keypoints, weights, size, recombine=recombine, refine=refine
            )
        # Rescoring can leave the weight on a few samples, which would look like certainty.
        spread = (weights + 1 / len(weights)) / 2 @ np.linalg.norm(keypoints - chosen, axis=-1) / window.scale
        ranked = window.to_picture(keypoints[np.argsort(-merit, kind="stable")])
        return Proposal(window.to_picture(chosen), ranked, spread, float(weights @ samples.scores))

    def locate(self, image: np.ndarray, background: np.ndarray | None, everyone: bool) -> list[Box] | None:
        located = (source.locate(image, background, everyone) for source in self.sources)
        boxes = next((boxes for boxes in located if boxes is not None), None)
        return self.search.most_prominent(image) if boxes is None and background is None else boxes

    @cached_property
    def search(self) -> Search:
        return Search.by_ratio(self)

    @cached_property
    def _coarse(self) -> Structure:
        settings = self.settings.model_copy(
            update={"grid": _coarser(self.settings.grid), "coarse_to_fine": False}
        )
        return Structure(self.body.skeleton, settings, self.learned | inside("coarse", self.learned))


def no_background(settings: Settings) -> str:
    names = "+".join(settings.appearance)
    return (
        f"the appearance model {names} needs a background: give an image of the empty scene, or a video of it"
    )


def _coarser(grid: Grid) -> Grid:
    return grid.model_copy(update={"step": 2 * grid.step, "orientations": max(grid.orientations // 8, 1) * 4})


def _body(skeleton: Skeleton, grid: Grid, learned: Arrays) -> Body:
    views, templates, *arrays = (learned[f"body/{name}"] for name in _BODY_ARRAYS)
    return Body(skeleton, grid, tuple(views.tolist()), tuple(templates.tolist()), *arrays)
