description: >
  Corrects the orbit in one plane. It measures the response, unless it is given an earlier run's, and the correctors stay
  where it leaves them.
parameters:
  correctors: {type: channels}
  bpms: {type: channels}
  target: {type: any, default: 0, description: "A number, a map of BPM to number, or a snapshot file."}
  until: {type: number, default: null, description: "The rms to reach. Without it, it goes on while that helps."}
  range: {default: 1, description: "How far each corrector may go from where it is, in its own units."}
  probe: {type: number, default: null, description: "The step that measures the response. By default a fifth of range."}
  response: {default: null, description: "An earlier run, in place of probe."}
  singular_values: {type: integer, default: null}
  samples: {type: integer, default: 1}
  beam: {default: null, description: "A channel, such as the beam current, that must stay above least_beam."}
  least_beam: {default: 1}
guards:
  - {channel: $beam, above: $least_beam}
actions:
  - type: correct
    knobs: [{channel: $correctors, min: -$range, max: $range}]
    relative: true
    read: $bpms
    target: $target
    until: $until
    probe: $probe
    response: $response
    singular_values: $singular_values
    samples: $samples
