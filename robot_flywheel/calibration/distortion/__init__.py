"""Measuring the distortions that can be wrapped around any simulator, in `fit`.

| measures | from | in |
|---|---|---|
| action delay and gain | logged commands, run again in other scenes | `actions` |
| noise, and the bias of what the robot drives | the same replays | `sensors` |
| the bias of anything else | frames in which a person drove | `aim` |
"""
