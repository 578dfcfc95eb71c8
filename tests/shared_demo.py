"""The demo that tests share: `demo --quick` with more corrections, under the default gate."""

from pathlib import Path

from robot_flywheel.demo.demo import Demo

FRAGILE = {"dented": 30, "underfilled": 10}


class SharedDemo(Demo):
    """With the first batch, its operators also correct scenes of the cans that crush easily.

    The batch alone has few of those. A candidate then learns to grip harder, may crush them, and
    is rightly vetoed for damage. Whether it is would turn on the processor's rounding.
    """

    def answer(self, status):
        if status.waiting_for == "labels" and Path(status.request).name == "cycle-1":
            line = self.site(1)._line
            line.correct(
                [
                    line.staged(f"fragile-{condition}-{number}", condition)
                    for condition, count in FRAGILE.items()
                    for number in range(count)
                ]
            )
        super().answer(status)
