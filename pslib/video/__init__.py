"""From a video to tracked poses.

`following` estimates short stretches of frames, each on its own and so on any worker. `journal` keeps
them on disk, `linking` joins them into steady tracks, and `run` writes the result.
"""

from pslib.video.run import Summary, estimate_video

__all__ = ["Summary", "estimate_video"]
