// Package bundle writes and reads the file that carries a capture to another
// machine: a zip of a manifest and a stream of records. docs/bundle.md gives the bytes.
package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	// Format is the manifest's format field.
	Format = "churnctl.bundle"
	// Version is the newest version of the format that this build reads, and the one it writes.
	Version = 1
	// Magic starts the stream of records. The version and a newline follow.
	Magic = "churnctl.records.v"
	// maxRecord is the size of the largest record, in bytes.
	maxRecord = 512 << 20

	manifestName = "manifest.json"
	recordsName  = "records.bin"
)

var (
	// ErrNewer is returned for a bundle of a later version than Version.
	ErrNewer = errors.New("it comes from a newer churnctl")
	// ErrCut is returned when the records stop before their end mark.
	ErrCut = errors.New("the bundle is cut short")
	// ErrDamaged is returned when a record fails its checksum or cannot be decoded.
	ErrDamaged = errors.New("the bundle is damaged")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Manifest describes a bundle.
type Manifest struct {
	// Format and Version are set by the writer.
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Tool is the program that wrote the bundle, with its version.
	Tool string `json:"tool,omitempty"`
	// Masked tells that the records were masked for the public, and Anonymized that the names involved were too.
	Masked     bool `json:"masked,omitempty"`
	Anonymized bool `json:"anonymized,omitempty"`
}

// ParseManifest reports whether data is a bundle's manifest. For one of a newer
// version it also returns an error that wraps ErrNewer.
func ParseManifest(data []byte) (m Manifest, ok bool, err error) {
	// A later version may change the other fields' types, so a partial decode counts.
	if _ = json.Unmarshal(data, &m); m.Format != Format {
		return Manifest{}, false, nil
	}
	if m.Version > Version {
		return m, true, newer(m.Version)
	}
	return m, true, nil
}

func newer(version int) error {
	return fmt.Errorf("%w: the bundle has format version %d, and this build reads up to version %d; upgrade churnctl", ErrNewer, version, Version)
}
