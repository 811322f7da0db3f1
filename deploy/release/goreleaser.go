package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

//go:embed goreleaser.yaml
var goreleaserYAML []byte

// artifact is a file that GoReleaser made.
type artifact struct{ Type, Name, Path, Goos, Goarch string }

// The types of artifact.
const (
	binaryType  = "Binary"
	archiveType = "Archive"
	krewType    = "Krew Plugin Manifest"
)

// goreleaser makes the programs, their archives and the krew manifest. A snapshot needs no tag, and publishes nothing.
func (r *release) goreleaser(ctx context.Context, base []byte) (artifacts []artifact, err error) {
	dist, path := filepath.Join(r.work, "dist"), filepath.Join(r.work, "goreleaser.yaml")
	config, err := r.configure(base, dist)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return nil, err
	}
	// The compiler uses every core for one target.
	cmd := exec.CommandContext(ctx, "goreleaser", "release", "--snapshot", "--config", path, "--parallelism", "1", "--timeout", "2h")
	cmd.Dir, cmd.Env = r.root, append(os.Environ(), "DOWNLOAD_URL="+r.downloadURL)
	if err := r.run(cmd); err != nil {
		return nil, err
	}
	list, err := os.ReadFile(filepath.Join(dist, "artifacts.json"))
	if err != nil {
		return nil, err
	}
	return artifacts, json.Unmarshal(list, &artifacts)
}

// configure adds to the configuration what GoReleaser takes neither from a flag nor from the environment.
func (r *release) configure(base []byte, dist string) ([]byte, error) {
	var config map[string]any
	if err := yaml.Unmarshal(base, &config); err != nil {
		return nil, err
	}
	config["dist"], config["snapshot"] = dist, map[string]string{"version_template": r.version}
	for _, entry := range config["builds"].([]any) {
		build := entry.(map[string]any)
		var targets []string
		for _, platform := range r.platforms {
			// The agent belongs on a node.
			if build["id"] != "churn-agent" || isLinux(platform) {
				targets = append(targets, strings.Replace(platform, "/", "_", 1))
			}
		}
		build["targets"] = targets
	}
	return yaml.Marshal(config)
}
