"""Importing this makes pslib say so when numba compiles its kernels, which takes a while once."""

import logging

from numba.core import event

log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    """numba sends no event for a kernel that it finds in its cache."""

    announced = False

    def on_start(self, event: event.Event) -> None:
        ours = event.data["dispatcher"].py_func.__module__.startswith("pslib.")
        if ours and not self.announced:
            self.announced = True
            log.warning("compiling kernels for this machine; later runs will start at once")

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
