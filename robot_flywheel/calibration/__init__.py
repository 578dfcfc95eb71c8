"""Fitting a simulator to what real robots did.

| fits | to | in |
|---|---|---|
| a model's parameters, such as gains and friction | joint positions | `fit_parameters` |
| a cell's ranges, which differ from scene to scene | all observations | `fit_ranges` |
| delay, gain, bias and noise around any simulator | all observations | `distortion` |

`fit_cell` is a cell's `calibrate` stage, and does the first two. `fit_mjcf`, which has no cell, is
`flywheel calibrate`, and does the first. A fit must predict validation data better.
"""
