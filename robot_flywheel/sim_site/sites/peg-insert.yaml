# The simulated site for peg-insert. It is never made easier to reach a target: to try another site,
# copy this file and pass it to `flywheel demo --site`.
format_version: 1
cell: peg-insert
robots: [press-1, press-2]
episodes_per_quarter: 800
end_of_line_check: true

annotators:
  - {name: annotator-1, error_rate: 0.03}
  - {name: annotator-2, error_rate: 0.05}
  - {name: annotator-3, error_rate: 0.04, drift_per_quarter: 0.06}

operators:
  - {name: operator-1, reaction_s: [0.15, 0.25], tremor: 0.8, effort_noise: 0.03}
  - {name: operator-2, reaction_s: [0.15, 0.3], tremor: 1.0, effort_noise: 0.04, effort_bias: 0.02}
  - {name: operator-3, reaction_s: [0.2, 0.35], tremor: 1.2, effort_noise: 0.05, effort_bias: -0.02}

faults:
  ranges:
    # Within the simulator's vocabulary, but outside its ranges.
    clearance_m: [0.001, 0.0015]
    friction: [0.25, 0.4]
    seating_force_n: [15, 18]
    latency_steps: [0.6, 2.0]
    force_noise_n: [0.15, 0.3]
    # An ordinary socket scores low at the infeed.
    thin_wall: [0, 0.2]
    tight_seal: [0, 0.2]
    glare: [0, 0.2]
    # Beyond it: a fixture out of true, and the sensors' errors below.
    tilt_rad: [0.015, 0.03]
  wear: {friction: 1.04}
  sensor_bias:
    observation.socket: [0.001, -0.0008, 0.0005]
    observation.force: [1.8, -1.2, 1.8]
  crosstalk: [0.06, -0.04]

  conditions:
    burred: {share: 0.10, ranges: {burr_m: [0.0003, 0.0006]}}
    # The tail. Each needs its own handling: a lighter press, a harder one, and an aim to one side
    # of where the camera points.
    thin wall:
      share: 0.04
      ranges: {thin_wall: [0.7, 1], seating_force_n: [7, 8.5], cracking_force_n: [14, 16]}
    tight seal:
      share: 0.04
      ranges: {tight_seal: [0.7, 1], seating_force_n: [23, 26], cracking_force_n: [40, 44]}
    polished: {share: 0.03, ranges: {glare: [0.7, 1], glare_m: [0.006, 0.007]}}

  tolerance: 0.5
  tremor: 0.08
