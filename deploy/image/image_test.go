package image_test

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/churnctl/churnctl/deploy/image"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSavedImageDependsOnlyOnTheFilesContent(t *testing.T) {
	dir := t.TempDir()
	program, saved := filepath.Join(dir, "churn-agent"), filepath.Join(dir, "image.tar")
	must(t, os.WriteFile(program, []byte("program"), 0o600))
	first, err := image.Product("arm64", "1.2.3", program)
	must(t, err)
	must(t, os.Chtimes(program, time.Time{}, time.Unix(1e9, 0)))
	second, err := image.Product("arm64", "1.2.3", program)
	must(t, err)
	a, err := first.Digest()
	must(t, err)
	if b, _ := second.Digest(); a != b {
		t.Errorf("the same file gave the digests %s and %s", a, b)
	}

	must(t, image.Save(saved, "example.test/churnctl:1.2.3", first))
	loaded, err := tarball.ImageFromPath(saved, nil)
	must(t, err)
	must(t, validate.Image(loaded))
	config, err := loaded.ConfigFile()
	must(t, err)
	if got := config.Platform().String() + " " + config.Config.User; got != "linux/arm64 65532:65532" {
		t.Errorf("the platform and the user are %s", got)
	}
	root := tar.NewReader(mutate.Extract(loaded))
	file, err := root.Next()
	must(t, err)
	if data, _ := io.ReadAll(root); file.Name != "churn-agent" || file.Mode != 0o755 || string(data) != "program" {
		t.Errorf("the image holds %s, with mode %o and content %q", file.Name, file.Mode, data)
	}
}
