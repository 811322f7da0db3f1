// Package pprofwire reads and writes pprof's protocol buffer without building
// a graph of pointers, so that a profile costs next to no allocation.
package pprofwire

// String is an index into Profile.Strings.
type String uint32

// Profile mirrors profile.proto, with indexes in place of its IDs.
type Profile struct {
	SampleTypes []ValueType
	Samples     []Sample
	Mappings    []Mapping
	Locations   []Location
	Functions   []Function
	// Strings starts with the empty string.
	Strings [][]byte

	TimeNanos, DurationNanos, Period int64
	PeriodType                       ValueType
	Comments                         []String

	DropFrames, KeepFrames, DefaultSampleType, DocURL String

	// Extended tells that the input had fields that this model lacks.
	Extended bool
}

// ValueType says what a value measures.
type ValueType struct{ Type, Unit String }

// Sample is a stack with one value for each sample type.
type Sample struct {
	// Locations holds indexes into Profile.Locations, innermost first.
	Locations []uint32
	Values    []int64
	Labels    []Label
}

// Label is a string or a number that is attached to a sample.
type Label struct {
	Key, Str, Unit String
	Num            int64
}

// Mapping is a binary's range of addresses.
type Mapping struct {
	Start, Limit, Offset uint64
	File, BuildID        String
	// Has holds has_functions, has_filenames, has_line_numbers and
	// has_inline_frames, from the lowest bit up.
	Has uint8
}

// Location is one address.
type Location struct {
	// Mapping is an index into Profile.Mappings plus one, or zero for none.
	Mapping uint32
	Folded  bool
	Address uint64
	// Lines holds inlined calls innermost first. It is empty where no symbol is known.
	Lines []Line
}

// Line is a place in a function.
type Line struct {
	// Function is an index into Profile.Functions.
	Function     uint32
	Line, Column int64
}

// Function is a symbol.
type Function struct {
	Name, SystemName, File String
	StartLine              int64
}

// Is reports whether the string at index s is text.
func (p *Profile) Is(s String, text string) bool { return string(p.Strings[s]) == text }

// Reset empties p and keeps its memory.
func (p *Profile) Reset() {
	*p = Profile{
		SampleTypes: p.SampleTypes[:0],
		Samples:     p.Samples[:0],
		Mappings:    p.Mappings[:0],
		Locations:   p.Locations[:0],
		Functions:   p.Functions[:0],
		Strings:     p.Strings[:0],
		Comments:    p.Comments[:0],
	}
}

// The field numbers of the Profile message.
const (
	fieldSampleType = 1 + iota
	fieldSample
	fieldMapping
	fieldLocation
	fieldFunction
	fieldString
	fieldDropFrames
	fieldKeepFrames
	fieldTime
	fieldDuration
	fieldPeriodType
	fieldPeriod
	fieldComment
	fieldDefaultSampleType
	fieldDocURL
)
