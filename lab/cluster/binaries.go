package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	kubernetesVersion = "1.34.3"
	envtestVersion    = "1.34.x"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@release-0.22"
)

// Binaries returns the folder that holds kube-apiserver and etcd. It is
// $KUBEBUILDER_ASSETS if that is set. Otherwise they are fetched once into the
// user's cache: from conda-forge where micromamba is installed, else by
// setup-envtest, which has no kube-controller-manager.
func Binaries(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		for _, name := range []string{"kube-apiserver", "etcd"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
				return "", fmt.Errorf("KUBEBUILDER_ASSETS has no %s; unset it to have one fetched: %w", name, err)
			}
		}
		return dir, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place for kube-apiserver and etcd; set KUBEBUILDER_ASSETS: %w", err)
	}
	cache = filepath.Join(cache, "churnctl-lab")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	// go test runs packages side by side, and each may get here first.
	unlock, err := lockFile(filepath.Join(cache, "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()

	dir, condaErr := fromConda(ctx, filepath.Join(cache, "kubernetes-"+kubernetesVersion))
	if condaErr == nil {
		return dir, nil
	}
	dir, envtestErr := output(ctx, "go", "run", setupEnvtest, "use", envtestVersion,
		"--bin-dir", filepath.Join(cache, "envtest"), "--print", "path")
	if envtestErr != nil {
		return "", fmt.Errorf("cannot fetch kube-apiserver and etcd; set KUBEBUILDER_ASSETS to a folder that has them: %w",
			errors.Join(condaErr, envtestErr))
	}
	return dir, nil
}

func fromConda(ctx context.Context, prefix string) (string, error) {
	bin, complete := filepath.Join(prefix, "bin"), filepath.Join(prefix, "complete")
	if _, err := os.Stat(complete); err == nil {
		return bin, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", err
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	if _, err := output(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+kubernetesVersion, "etcd"); err != nil {
		return "", err
	}
	return bin, os.WriteFile(complete, nil, 0o644)
}

func output(ctx context.Context, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
