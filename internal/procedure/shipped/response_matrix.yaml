description: >
  Measures how each BPM responds to each corrector. The matrix is the file that ends in -slopes.csv, and a
  correction can take the run as its response. Switch any orbit feedback off first, since it would cancel the kicks.
parameters:
  correctors: {type: channels}
  bpms: {type: channels}
  step: {default: 0.05, description: "Each corrector goes this far either way, in its own units."}
  samples: {type: integer, default: 1}
  beam: {default: null}
  least_beam: {default: 1}
guards:
  - {channel: $beam, above: $least_beam}
actions:
  - {type: scan, for_each: $correctors, relative: true, values: [-$step, $step], read: $bpms, samples: $samples}
