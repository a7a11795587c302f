"""The data stage: what the set holds."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pslib.body.boxes import box_size
from pslib.data.dataset import Dataset
from pslib.data.pictures import picture_size, read_people, read_pictures
from pslib.workbench.figures import draw_sticks, gallery, show_picture, spaced
from pslib.workbench.sources import Data, DataParams
from pslib.workbench.style import WIDTH

Params = DataParams


def summary(data: Data) -> pd.DataFrame:
    groups = {
        "Everyone": data.everyone,
        "Sample": data.sample,
        "Training split": data.train,
        "Test split": data.test,
    }
    rows = {
        name: {
            "People": len(group.people),
            "Pictures": len(group.pictures),
            "Median size (px)": np.median(sizes(group)),
            "Joints flagged hidden (%)": 100 * group.hidden.mean(),
        }
        for name, group in groups.items()
        if group.people
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def sizes(dataset: Dataset) -> np.ndarray:
    return np.array([box_size(person.box) for person in dataset.people])


def scenes_figure(data: Data) -> Figure:
    """The background, if there is one, and whole pictures with everyone who is labelled in them."""
    pictures = data.sample.thinned(6 if data.background is None else 5).pictures
    width, height = picture_size(pictures[0])
    count = len(pictures) + (data.background is not None)
    drawing, panels = gallery(count, columns=3, aspect=min(height / width, 1))
    if data.background is not None:
        show_picture(panels.pop(0), data.background, title="background")
    for axes, (picture, image) in zip(panels, read_pictures(pictures)):
        show_picture(
            axes, image, title=picture.path.name if picture.frame is None else f"frame {picture.frame}"
        )
        for person in data.everyone.people:
            if person.picture == picture and person.confirmed:
                draw_sticks(axes, data.everyone.skeleton, person.keypoints, width=0.9)
    return drawing


def people_figure(dataset: Dataset) -> Figure:
    chosen = dataset.thinned(12)
    drawing, panels = gallery(len(chosen.people))
    for axes, (person, image) in zip(panels, read_people(chosen)):
        show_picture(axes, image, person.box, person.facing or "")
        draw_sticks(axes, dataset.skeleton, person.keypoints)
        x, y = person.keypoints[person.hidden].T
        axes.scatter(x, y, marker="x", color="white", s=14, linewidths=1, zorder=3)
    return drawing


def spread_figure(dataset: Dataset) -> Figure:
    drawing, (size, hidden) = plt.subplots(1, 2, figsize=(WIDTH, 2.9))
    size.hist(sizes(dataset), bins=20, rwidth=0.9)
    size.set(xlabel="longer side of the box (px)", ylabel="people")
    hidden.barh([spaced(name) for name in dataset.skeleton.keypoints], 100 * dataset.hidden.mean(axis=0))
    hidden.set(xlabel="flagged hidden or unlabelled (%)", xlim=(0, max(hidden.get_xlim()[1], 10)))
    hidden.tick_params(axis="y", labelsize=8)
    return drawing
