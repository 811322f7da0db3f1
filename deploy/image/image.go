// Package image makes container images of static programs. It needs no
// container engine and no base image, so any machine builds for any node.
package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Product returns the image that the chart runs, given the paths of churn-agent,
// churn-server and whatever else it is to hold.
func Product(arch, version string, files ...string) (v1.Image, error) {
	return New(arch, v1.Config{
		Cmd: []string{"/churn-agent", "--help"},
		Labels: map[string]string{
			"org.opencontainers.image.title":    "churnctl",
			"org.opencontainers.image.version":  version,
			"org.opencontainers.image.licenses": "Apache-2.0",
		},
	}, files...)
}

// New returns a Linux image that has the files in its root folder, and runs as
// a user other than root. The same files always give the same digest.
func New(arch string, config v1.Config, files ...string) (v1.Image, error) {
	// A number lets the kubelet check runAsNonRoot. Any other user works too.
	config.User = "65532:65532"
	config.Env = append(config.Env, "PATH=/")
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	archive, err := pack(files)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// pack returns the files as a gzipped tar with no owners and no times.
func pack(files []string) ([]byte, error) {
	var archive bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed) // The level is valid.
	w := tar.NewWriter(zipped)
	for _, path := range files {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: filepath.Base(path), Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	err := zipped.Close()
	return archive.Bytes(), err
}

// Save writes an image as the tarball that `ctr images import`, `kind load
// image-archive` and `docker load` take. The tag is REPOSITORY:TAG.
func Save(path, tag string, image v1.Image) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, ref, image)
}
