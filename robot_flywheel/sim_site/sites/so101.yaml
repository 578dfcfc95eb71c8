# The simulated site for so101. It is never made easier to reach a target: to try another site,
# copy this file and pass it to `flywheel demo --site`.
format_version: 1
cell: so101
robots: [follower-1]
episodes_per_quarter: 400
end_of_line_check: true

# The people are invented.
annotators:
  - {name: annotator-1, error_rate: 0.03}
  - {name: annotator-2, error_rate: 0.05}
operators:
  - {name: operator-1, reaction_s: [0.15, 0.3], tremor: 0.8}
  - {name: operator-2, reaction_s: [0.2, 0.4], tremor: 1.2}

faults:
  ranges:
    # Measured: benchmarks/so101.py fits these to logs of one real SO-101. Each range is centred
    # on the fitted value, and its width is invented. The friction is the elbow's.
    servo_gain_nm_rad: [11.0, 12.2]
    servo_damping_nm_s_rad: [0.54, 0.6]
    gear_friction_nm: [0.435, 0.533]
    # Invented: a camera and a USB bus make every command one step late, on top of the servos' lag.
    latency_steps: [1, 1]
    pad_friction: [0.6, 0.9]
    sensor_noise_m: [0.0006, 0.0014]
  # Measured: the same fit, and the step between logged positions.
  friction_by_joint: [0.23, 0.85, 1.0, 0.42, 0.36, 0.02]
  encoder_counts: 4096

  # The rest is invented.
  wear: {gear_friction_nm: 1.02}
  sensor_bias:
    observation.cube: [0.002, -0.001, 0, 0.02, 0]
    observation.goal: [-0.002, 0.001]
  conditions:
    cold gears: {share: 0.08, ranges: {gear_friction_nm: [0.55, 0.62]}}
    metal cube: {share: 0.1, from_quarter: 3, product: true, ranges: {cube_mass_kg: [0.06, 0.08]}}
  tolerance: 0.025
  tremor: 0.008
