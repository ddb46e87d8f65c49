description: >
  Brings both tunes to a target with two families of quadrupoles. Each family's magnets move together, by the same amount.
parameters:
  focusing: {type: channels, description: "The setpoints of the focusing family."}
  defocusing: {type: channels, description: "The setpoints of the defocusing family."}
  tune_x: {description: "The channel of the horizontal tune."}
  tune_y: {description: "That of the vertical one."}
  target_x: {type: number}
  target_y: {type: number}
  until: {default: 0.0005, description: "The rms of the two distances that is near enough."}
  range: {default: 1, description: "How far each magnet may go from where it is, in its own units."}
  probe: {type: number, default: null}
  samples: {type: integer, default: 1}
  beam: {default: null}
  least_beam: {default: 1}
guards:
  - {channel: $beam, above: $least_beam}
knobs:
  focusing: {moves: {$focusing: 1}}
  defocusing: {moves: {$defocusing: 1}}
actions:
  - type: correct
    knobs: [{channel: ["knob://focusing", "knob://defocusing"], min: -$range, max: $range}]
    target: {$tune_x: $target_x, $tune_y: $target_y}
    until: $until
    probe: $probe
    samples: $samples
