# A made-up site for rehearsals. Put here what you suspect the simulator has wrong.
format_version: 1
cell: $file
robots: [robot-1]
episodes_per_quarter: 400

annotators:
  - {name: annotator-1, error_rate: 0.03}
  - {name: annotator-2, error_rate: 0.05}
operators:
  - {name: operator-1, reaction_s: [0.15, 0.3]}

faults:
  ranges:
    cable_drag_n: [0.2, 0.32]
    mass_kg: [1.0, 1.6]
  wear: {cable_drag_n: 1.05}
  tolerance: 0.05
