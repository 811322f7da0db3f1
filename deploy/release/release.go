package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// release is one run of the command.
type release struct {
	// root is the checkout, and out the folder for the result.
	root, out               string
	repository, downloadURL string
	platforms               []string
	log                     io.Writer

	// version is the chart's appVersion.
	version string
	// work is a temporary folder, and files are the names of what has been put in out.
	work  string
	files []string
}

// make builds the release, given GoReleaser's configuration.
func (r *release) make(ctx context.Context, config []byte) (err error) {
	if r.version, err = chartVersion(r.root); err != nil {
		return err
	}
	r.downloadURL = cmp.Or(strings.TrimSuffix(r.downloadURL, "/"), "https://github.com/churnctl/churnctl/releases/download/v"+r.version)
	// Compiling takes minutes, so whatever else can fail does so first.
	if err := r.check(); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	if r.work, err = os.MkdirTemp("", "churnctl-release-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.work)

	artifacts, err := r.goreleaser(ctx, config)
	if err != nil {
		return err
	}
	if err := r.keep(artifacts); err != nil {
		return err
	}
	if err := r.images(ctx, artifacts); err != nil {
		return err
	}
	if err := r.chart(ctx); err != nil {
		return err
	}
	return r.checksums()
}

func (r *release) check() error {
	for _, program := range []string{"goreleaser", "helm"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not on PATH: install it, as docs/operations.md says", program)
		}
	}
	for _, platform := range r.platforms {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("--platforms has %q, which is none of %s", platform, strings.Join(platforms, ", "))
		}
	}
	if !slices.ContainsFunc(r.platforms, isLinux) {
		return fmt.Errorf("--platforms leaves nothing for the image: add your nodes', such as %s", platforms[0])
	}
	return r.checkRepository()
}

func isLinux(platform string) bool { return strings.HasPrefix(platform, "linux/") }

// keep takes the archives and the krew manifest, and this machine's programs as they are.
func (r *release) keep(artifacts []artifact) error {
	for _, a := range artifacts {
		mode := os.FileMode(0o644)
		switch {
		case a.Type == archiveType || a.Type == krewType:
			r.files = append(r.files, a.Name)
		case a.Type == binaryType && a.Goos == runtime.GOOS && a.Goarch == runtime.GOARCH:
			mode = 0o755
		default:
			continue
		}
		data, err := os.ReadFile(a.Path)
		if err != nil {
			return err
		}
		// Linux refuses to rewrite a program that runs, and macOS to run one that was rewritten.
		path := filepath.Join(r.out, a.Name)
		_ = os.Remove(path)
		if err := os.WriteFile(path, data, mode); err != nil {
			return err
		}
	}
	return nil
}

// checksums writes the list that `sha256sum --check` reads.
func (r *release) checksums() error {
	var list []byte
	for _, name := range slices.Sorted(slices.Values(r.files)) {
		data, err := os.ReadFile(filepath.Join(r.out, name))
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Fprintf(r.log, "%6.1f MB  %s\n", float64(len(data))/1e6, filepath.Join(r.out, name))
	}
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), list, 0o644)
}

func (r *release) run(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = r.log, r.log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd.Args[0], err)
	}
	return nil
}
