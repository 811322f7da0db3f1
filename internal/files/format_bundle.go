package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/files/internal/walk"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A bundle's two members are told by their content, so that one that a browser has unpacked is read too.
var (
	manifestFormat = &format{head: isManifest, read: readManifest}
	bundleFormat   = &format{head: func(head []byte) bool { return bytes.HasPrefix(head, []byte(bundle.Magic)) }, read: readBundle}
)

const maxManifest = 1 << 20

func isManifest(head []byte) bool {
	return bytes.HasPrefix(head, []byte("{")) && bytes.Contains(head, []byte(`"format"`)) && bytes.Contains(head, []byte(`"`+bundle.Format+`"`))
}

func readManifest(j *job) error {
	data, err := io.ReadAll(io.LimitReader(j.in, maxManifest))
	if err != nil {
		return err
	}
	if _, j.used, err = bundle.ParseManifest(data); !j.used {
		return errors.New("a bundle's manifest is not valid JSON")
	}
	return err
}

func readBundle(j *job) error {
	if j.observations != nil {
		return holdBundle(j)
	}
	return eachRecord(j, j.emit)
}

func eachRecord(j *job, take func(*churnv1.Record) error) error {
	n := 0
	for record, err := range bundle.Records(j.in) {
		if walk.Fatal(err) || errors.Is(err, bundle.ErrNewer) {
			return err
		}
		if err != nil {
			j.note(fmt.Sprintf("%v, after %s", err, count(n, "whole record")), "Copy or download it again.")
			return nil
		}
		if err := take(record); err != nil {
			return err
		}
		n++
	}
	if n == 0 {
		j.note("the bundle holds no records", "")
	}
	return nil
}
