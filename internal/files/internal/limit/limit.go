// Package limit states how large, how compressed and how deep an input may be.
package limit

import "fmt"

const (
	// Files counts the members of archives too.
	Files = 200_000
	// Nesting counts archives and compression inside one another.
	Nesting = 8
	// FileBytes bounds one file or archive once it is decompressed.
	FileBytes = 16 << 30
	// Ratio bounds expansion, once the output has passed RatioFrom bytes.
	Ratio     = 500
	RatioFrom = 64 << 20
	// ItemBytes bounds what must be held whole: a line or a JSON document.
	ItemBytes = 256 << 20
	// YAMLBytes bounds a YAML document, which is slow to decode.
	YAMLBytes = 64 << 20
	// YAMLEntries bounds the keys and items of YAML that cannot be decoded in pieces.
	YAMLEntries = 150_000
	// ObjectMappings bounds the mappings in one API object, each of which takes hundreds of bytes to decode.
	// No object that fits into etcd comes near it.
	ObjectMappings = 200_000
	// Depth bounds lists and objects inside one another.
	Depth = 512
)

// Error reports an input past a limit. It ends the whole read.
type Error struct{ what, advice string }

// Exceeded returns an Error. The format continues a sentence about the file.
func Exceeded(advice, format string, args ...any) error {
	return &Error{fmt.Sprintf(format, args...), advice}
}

func (e *Error) Error() string { return e.what + "; " + e.advice }
