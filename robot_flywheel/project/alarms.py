"""What the watch on production keeps in the record."""

from robot_flywheel.schema import Frozen


class Watch(Frozen):
    pass
