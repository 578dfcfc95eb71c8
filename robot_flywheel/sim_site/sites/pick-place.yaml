# The default simulated site. It is never made easier to reach a target: to try another site,
# copy this file and pass it to `flywheel demo --site`.
format_version: 1
cell: pick-place
robots: [arm-1, arm-2]
episodes_per_quarter: 800
end_of_line_check: true

annotators:
  - {name: annotator-1, error_rate: 0.03}
  - {name: annotator-2, error_rate: 0.05}
  - {name: annotator-3, error_rate: 0.04, drift_per_quarter: 0.06}

operators:
  - {name: operator-1, reaction_s: [0.15, 0.25], tremor: 0.8, effort_noise: 0.05}
  - {name: operator-2, reaction_s: [0.15, 0.3], tremor: 1.0, effort_noise: 0.06, effort_bias: 0.03}
  - {name: operator-3, reaction_s: [0.2, 0.35], tremor: 1.2, effort_noise: 0.07, effort_bias: -0.03}

faults:
  # Within the simulator's vocabulary, but outside its ranges.
  ranges:
    pad_friction: [0.475, 0.595]
    mass_kg: [0.08, 0.62]
    latency_steps: [0.6, 2.0]
    sensor_noise_m: [0.0006, 0.0014]
  pad_wear_per_quarter: 0.03
  scale_gain: 0.96
  camera_offset_m: [0.002, -0.002, 0.001]
  camera_yaw_rad: 0.012

  # Beyond it.
  backlash_m: 0.0015
  vibration_m_s2: 0.8
  vibration_hz: 7
  unnoticed_overload: 1.3
  conditions:
    dented: {share: 0.10, shape: can, mark: dent, wall: 0.5, width: 0.93}
    loose contents: {share: 0.08, shape: box, load_shift_m: 0.004}
    # The tail. Each needs its own handling: more grip, less grip, a slow carry, a lower grip,
    # and an aim to one side of where the camera points.
    oily: {share: 0.03, mark: gloss, friction: 0.52}
    underfilled: {share: 0.02, shape: can, ranges: {mass_kg: [0.03, 0.05]}, wall: 0.36}
    open lid: {share: 0.025, mark: open_lid, safe_speed_m_s: 0.28}
    loose cap: {share: 0.02, shape: can, mark: loose_cap, weak_top_m: 0.042}
    foil wrap: {share: 0.01, shape: box, mark: glare, camera_error_m: 0.024}
    jar:
      share: 0.15
      from_quarter: 4
      product: true
      shape: can
      ranges: {mass_kg: [0.62, 0.75], width_m: [0.07, 0.076]}
      friction: 0.62
      wall: 1.6
