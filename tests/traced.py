"""Work for a cluster that records where it arrives and where it runs."""

import os
import time


class Traced:
    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        vars(self).update(state)
        with self.log.open("a") as file:
            print(os.getpid(), file=file)

    def __call__(self, _number):
        time.sleep(0.03)
        return os.getpid()
