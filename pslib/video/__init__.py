"""From a video to tracked poses.

Workers take `stretches` of frames, in which `following` estimates everybody. `journal` keeps the stretches
on disk, `linking` joins them into steady tracks, and `run` writes the result.
"""

from pslib.video.run import Summary, estimate_video

__all__ = ["Summary", "estimate_video"]
