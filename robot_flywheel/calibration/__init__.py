"""Fitting a simulator to what real robots did.

| fits | to | in |
|---|---|---|
| a model's parameters, such as gains and friction | joint positions | `fit_parameters` |
| a cell's ranges, which differ from scene to scene | all observations | `fit_ranges` |

`fit_cell` is the `calibrate` stage, and does both. `fit_mjcf` is `flywheel calibrate`, which has no
cell, so it does the first. Each adopts a fit only if it predicts validation data better.
"""
