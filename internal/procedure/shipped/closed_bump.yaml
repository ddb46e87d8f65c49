description: >
  Moves the beam at one BPM, and holds it at all the others. It needs three or more correctors around that BPM.
parameters:
  correctors: {type: channels}
  bpm: {description: "Where the beam is to move."}
  position: {type: number, description: "What that BPM is to read."}
  bpms: {type: channels, description: "All the BPMs of that plane."}
  inside: {type: channels, default: null, description: "Any other BPMs between the correctors, which are free to move."}
  until: {default: 0.005, description: "The rms to reach, in which bpm counts as a hundred others."}
  range: {default: 1, description: "How far each corrector may go from where it is, in its own units."}
  probe: {type: number, default: null}
  response: {default: null}
  samples: {type: integer, default: 1}
  beam: {default: null}
  least_beam: {default: 1}
guards:
  - {channel: $beam, above: $least_beam}
actions:
  - type: correct
    knobs: [{channel: $correctors, min: -$range, max: $range}]
    relative: true
    read: $bpms
    target: {$bpm: $position}
    weights: {$bpm: 10, $inside: 0}
    until: $until
    probe: $probe
    response: $response
    samples: $samples
