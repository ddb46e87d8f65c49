# scripts/release builds all of this into dist/.
version: 2
project_name: tandem

before:
  hooks:
    - go generate ./web

builds:
  - main: ./cmd/tandem
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, darwin_arm64, windows_amd64]

archives:
  - wrap_in_directory: true
    files: [README.md, LICENSE, docs, examples, packaging]
    format_overrides:
      - goos: windows
        formats: [zip]

nfpms:
  - formats: [deb]
    description: An AI agent that labs can trust with real equipment
    maintainer: The Tandem project
    license: Apache-2.0
    section: science
    recommends: [bubblewrap, python3]
    suggests: [git, xtb, postgresql-client]
    contents:
      - {src: packaging/tandem.service, dst: /usr/lib/systemd/system/tandem.service}
      - {src: docs, dst: /usr/share/doc/tandem/docs, type: tree}
      - {src: README.md, dst: /usr/share/doc/tandem/README.md}
      - {src: LICENSE, dst: /usr/share/doc/tandem/copyright}
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "0.0.0+{{ .ShortCommit }}"

changelog:
  disable: true

release:
  disable: true
