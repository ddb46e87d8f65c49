description: >
  Varies one quadrupole, upwards only so that hysteresis does not bend the line, and gives each tune's slope against it. The slopes
  have opposite signs. Keep each tune's change under 0.01. The beta function there is 4 pi |slope| over the magnet's d(KL)/dI.
parameters:
  quadrupole: {description: "Its setpoint."}
  tunes: {type: channels}
  span: {type: number, description: "How far it goes, in its own units. About 0.5% of its value suits."}
  points: {type: integer, default: 5}
  samples: {type: integer, default: 1}
  beam: {default: null}
  least_beam: {default: 1}
guards:
  - {channel: $beam, above: $least_beam}
actions:
  - {type: scan, channel: $quadrupole, relative: true, start: 0, stop: $span, steps: $points, read: $tunes, samples: $samples}
