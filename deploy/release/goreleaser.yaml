# `go run ./deploy/release` runs this, and adds the targets, the version and the folder.
version: 2
project_name: churnctl

builds:
  - &program
    id: churnctl
    binary: churnctl
    main: ./cmd/churnctl
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    # A stack trace still has its names and lines.
    ldflags: ["-s -w -X github.com/churnctl/churnctl/internal/version.release={{ .Version }}"]
  # It takes and restores backups from any machine.
  - <<: *program
    id: churn-server
    binary: churn-server
    main: ./cmd/churn-server
  - <<: *program
    id: churn-agent
    binary: churn-agent
    main: ./cmd/churn-agent
    # gRPC's debug page is the agent's only template. A template may call any
    # method by name, so with one the linker must keep every exported method.
    tags: [grpcnotrace]

archives:
  - &archive
    id: churnctl
    ids: [churnctl]
    name_template: "{{ .Binary }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE]
    format_overrides: [{goos: windows, formats: [zip]}]
  - {<<: *archive, id: churn-server, ids: [churn-server]}
  - {<<: *archive, id: churn-agent, ids: [churn-agent]}

# The release's checksums cover the images and the chart too.
checksum: {disable: true}

krews:
  - name: churn
    ids: [churnctl]
    url_template: "{{ .Env.DOWNLOAD_URL }}/{{ .ArtifactName }}"
    homepage: https://github.com/churnctl/churnctl
    short_description: Find out why an operator burns CPU
    description: >-
      Profiles an operator while it watches the cluster, and names the object,
      the field, the writer and the line of code behind a reconcile loop.
    repository: {owner: churnctl, name: krew-index}
    skip_upload: true
