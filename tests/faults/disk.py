"""Makes a chosen write or sync of the state folder fail, in the processes that have `env`."""

import mmap

SORTS = ["write", "sync"]
# Not done. Done, and reported as failed. Not done, nor any after it. Done, and the process dies.
WAYS = ["lost", "saved", "full", "fatal"]
# Three C ints: the sort, the way and the countdown.
PLAN_BYTES = 12


class Disk:
    def __init__(self, library, plan):
        plan.write_bytes(bytes(PLAN_BYTES))
        self.env = {"LD_PRELOAD": str(library), "DISK_PLAN": str(plan)}
        with plan.open("r+b") as file:
            self.plan = memoryview(mmap.mmap(file.fileno(), PLAN_BYTES)).cast("i")

    def fail(self, sort, number, way):
        """Counts steps of that sort from 1, and from now."""
        self.plan[1], self.plan[2] = WAYS.index(way) + 1, number
        self.plan[0] = SORTS.index(sort) + 1

    def mend(self):
        """Returns whether the step was reached."""
        self.plan[0] = 0
        return self.plan[2] <= 0
