"""The figures of the LOOPS stage."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from pslib.data.pictures import read_people
from pslib.stages.loops import DEFAULT, FEATURES, REPORTED_SKIN_WEIGHT, Experiment, variant, with_feature
from pslib.stages.loops_skin import SPACE_NAMES, SkinResults
from pslib.stages.loops_statistics import bounds
from pslib.workbench.figures import draw_sticks, gallery, show_picture
from pslib.workbench.style import COLOURS, GREY, WIDTH


def roc_curves(skin: SkinResults) -> Figure:
    sources = list(dict.fromkeys(source for source, _, _ in skin.counts))
    drawing, panels = plt.subplots(1, len(sources), sharey=True, squeeze=False)
    for key in skin.counts:
        source, space, gaussians = key
        panels[0, sources.index(source)].plot(
            *skin.curve(key),
            color=COLOURS[list(SPACE_NAMES).index(space)],
            linestyle="-" if gaussians == 2 else ":",
            label=f"{SPACE_NAMES[space]}, {gaussians}: {skin.auc(key)[0]:.3f}",
        )
    for axes, source in zip(panels[0], sources):
        axes.set(title=f"Trained on {source}", xlabel="False positive rate", xlim=(0, 0.6), ylim=(0, 1.01))
        axes.legend(title="Space, Gaussians: AUC", loc="lower right")
    panels[0, 0].set_ylabel("True positive rate")
    return drawing


def response_maps(experiment: Experiment, people: int = 3) -> Figure:
    """A row for each person: the pose and one landmark's map, before and after skin, and the skin map."""
    skeleton, model = experiment.test.skeleton, experiment.model.estimator
    before, after = (experiment.estimator(variant(skin=weight)) for weight in (0, REPORTED_SKIN_WEIGHT))
    landmark, shown = model.bare[-1], experiment.test.thinned(people)
    drawing, panels = gallery(5 * len(shown.people), columns=5, aspect=1.3)
    for row, (person, image) in enumerate(read_people(shown)):
        view, axes = experiment.view(person, image), panels[5 * row :]
        for column, (estimator, title) in enumerate(((before, "Baseline"), (after, "With skin"))):
            show_picture(axes[column], view.window.rgb, title=title)
            pose = view.window.to_grid(estimator.solve(view, 1, 0).keypoints) + view.window.pad
            draw_sticks(axes[column], skeleton, pose)
            axes[3 + column].imshow(estimator.responses(view)[landmark])
            axes[3 + column].set_title(
                f"{skeleton.keypoints[landmark]}, {title.lower()}", fontsize=8.5, pad=3
            )
        axes[2].imshow(np.exp(after.skin.log_probability(view.window.rgb)), vmin=0, vmax=1)
        axes[2].set_title("Probability of skin", fontsize=8.5, pad=3)
    return drawing


def landmark_errors(experiment: Experiment) -> Figure:
    weight, names = experiment.options.feature_weights[0], experiment.test.skeleton.keypoints
    variants = {"baseline": variant(), "skin": variant(skin=REPORTED_SKIN_WEIGHT)}
    variants |= {f"skin + {feature}": with_feature(feature, weight) for feature in FEATURES[:2]}
    drawing, panels = plt.subplots(2, sharex=True, sharey=True, figsize=(WIDTH, 5))
    for name, changes in variants.items():
        errors = np.sqrt(np.ma.masked_invalid(experiment.squares(changes)).mean(axis=0))
        for axes, along in zip(panels, errors.T):
            axes.plot(names, along, marker="o", label=name)
    for axes, direction in zip(panels, "xy"):
        axes.set_ylabel(f"RMS error in {direction}, over size")
    panels[0].set_ylim(bottom=0)
    drawing.legend(handles=panels[0].lines, ncols=4, loc="outside upper center")
    plt.setp(panels[1].get_xticklabels(), rotation=40, ha="right")
    return drawing


def weight_sweeps(experiment: Experiment) -> Figure:
    drawing, (left, right) = plt.subplots(1, 2, sharey=True)
    weights, skin = experiment.options.feature_weights, variant(skin=REPORTED_SKIN_WEIGHT)
    gains = [experiment.gain(variant(skin=weight), variant()) for weight in experiment.skin_weights]
    lines = [(left, "skin", np.array(experiment.skin_weights), gains)]
    for number, feature in enumerate(FEATURES):
        gains = [experiment.gain(with_feature(feature, weight), skin) for weight in weights]
        lines.append((right, feature, np.add(weights, 0.015 * max(weights) * (number - 1)), gains))
    for axes, name, places, gains in lines:
        mean, low, high = np.array([bounds(gain) for gain in gains]).T
        (line,) = axes.plot(places, mean, marker="o", label=name)
        axes.vlines(places, low, high, color=line.get_color(), linewidth=1)
        axes.axhline(0, color=GREY, linewidth=0.8, linestyle="-")
    left.set(title="Skin, against the baseline", xlabel="Weight", xticks=experiment.skin_weights)
    left.set_ylabel("Error removed (%)")
    right.set(title="Pairwise features, against skin alone", xlabel="Weight", xticks=weights)
    right.legend()
    return drawing


def examples(experiment: Experiment, count: int = 12) -> Figure:
    shown = experiment.test.thinned(count)
    drawing, panels = gallery(len(shown.people))
    for axes, (person, image) in zip(panels, read_people(shown)):
        pose = experiment.poses[DEFAULT][experiment.test.people.index(person)]
        show_picture(axes, image, person.box)
        draw_sticks(axes, shown.skeleton, pose)
    return drawing
