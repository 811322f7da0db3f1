package main

import (
	"bytes"
	"context"
	"os"
	"path"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/files/bundle"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// trimMappings does for a bundle's profiles what -trimpath cannot: they say
// where the program and its libraries were, and this moves them to the root.
func trimMappings(ctx context.Context, file string) error {
	var out bytes.Buffer
	w := bundle.NewWriter(&out, bundle.Manifest{Tool: "churnctl lab"})
	err := files.Read(ctx, []string{file}, nil, func(r *churnv1.Record) error {
		if p := r.GetProfile(); p != nil {
			parsed, err := profile.ParseData(p.GetPprof())
			if err != nil {
				return err
			}
			for _, m := range parsed.Mapping {
				if path.IsAbs(m.File) {
					m.File = "/" + path.Base(m.File)
				}
			}
			var data bytes.Buffer
			if err := parsed.WriteUncompressed(&data); err != nil {
				return err
			}
			p.Pprof = data.Bytes()
		}
		return w.Add(r)
	})
	if err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(file, out.Bytes(), 0o600)
}
