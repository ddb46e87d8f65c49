description: Scan a corrector against the orbit
actions:
  - {type: read, channels: [SR-DI-DCCT-01:SIGNAL]}
  - type: scan
    channel: SR01A-PC-HSTR-01:SETI
    start: -1
    stop: 1
    steps: 21
    dwell: 0.1
    read: [SR01C-DI-EBPM-01:SA:X]
