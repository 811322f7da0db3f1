package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/churnctl/churnctl/deploy/image"
)

// tag returns the image's name. It insists on a registry, so that a slip pushes nothing to a default one.
func (r *release) tag() (name.Tag, error) {
	repository, err := name.NewRepository(cmp.Or(r.repository, "localhost/churnctl"), name.StrictValidation)
	if err != nil {
		return name.Tag{}, fmt.Errorf("--push %q is not a repository such as registry.example/churnctl, without a tag: %w", r.repository, err)
	}
	return repository.Tag(r.version), nil
}

func (r *release) checkRepository() error {
	tag, err := r.tag()
	if err != nil || r.repository == "" {
		return err
	}
	if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, http.DefaultTransport); err != nil {
		return fmt.Errorf("cannot push to %s (%w): check the name, and log in as for docker or podman", r.repository, err)
	}
	return nil
}

// images saves an image for each of Linux's architectures, and pushes them under one tag if asked.
func (r *release) images(ctx context.Context, artifacts []artifact) error {
	tag, err := r.tag()
	if err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for _, platform := range r.platforms {
		arch, isLinux := strings.CutPrefix(platform, "linux/")
		if !isLinux {
			continue
		}
		files := []string{filepath.Join(r.root, "LICENSE")}
		for _, a := range artifacts {
			if a.Type == binaryType && a.Goos+"/"+a.Goarch == platform && a.Name != "churnctl" {
				files = append(files, a.Path)
			}
		}
		built, err := image.Product(arch, r.version, files...)
		if err != nil {
			return err
		}
		file := fmt.Sprintf("image_%s_linux_%s.tar", r.version, arch)
		if err := image.Save(filepath.Join(r.out, file), tag.String(), built); err != nil {
			return err
		}
		r.files = append(r.files, file)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: built, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	if r.repository == "" {
		return nil
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("push %s: %w", tag, err)
	}
	fmt.Fprintln(r.log, "Pushed", tag)
	return nil
}
