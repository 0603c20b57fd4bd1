"""Keeping a child process from outliving its parent."""

import os
import signal
import threading


def end_with_parent() -> None:
    """The parent holds our standard input open, and even kill -9 closes that."""

    def watch() -> None:
        while os.read(0, 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
