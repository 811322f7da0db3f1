package pprofwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
)

// These limits are some hundred times a large Go profile. They bound what a
// small hostile input can make a reader allocate.
const (
	// MaxBytes limits a profile's size once it is decompressed.
	MaxBytes = 64 << 20
	// maxItems limits samples, labels, locations, lines, functions and strings together.
	maxItems = 4 << 20
	// maxFrames limits the sum of all stacks' depths, with inlined calls, and that of their values.
	maxFrames = 32 << 20
)

var (
	errTooLarge = fmt.Errorf("it is too large: the limits are %d MiB, %d entries and %d frames", MaxBytes>>20, maxItems, maxFrames)
	errID       = errors.New("an ID in it is zero or used twice")
)

// Decoder decodes one profile after another in the same memory. The zero
// Decoder is ready for use. It is not safe for concurrent use.
type Decoder struct {
	p   Profile
	err error

	gzip  gzip.Reader
	plain bytes.Buffer

	// Locations and samples refer to tables that may come after them, so they wait here.
	rawLocations, rawSamples [][]byte

	mappingIDs, locationIDs, functionIDs ids

	items, frames int
	highestString uint64
	numbers       []uint64
	// depths has the number of frames in each location.
	depths []int32

	stacks []uint32
	values []int64
	labels []Label
	lines  []Line
}

// Decode decodes a profile, gzipped or not, and checks every index in it. The
// result is valid until the next call, and may point into data.
func (d *Decoder) Decode(data []byte) (*Profile, error) {
	data, err := d.decompress(data)
	if err != nil {
		return nil, err
	}
	d.reset()
	d.tables(data)
	d.p.Locations, d.lines = slices.Grow(d.p.Locations, len(d.rawLocations)), slices.Grow(d.lines, len(d.rawLocations)*3/2)
	for _, raw := range d.rawLocations {
		d.location(fields{d: d, rest: raw})
	}
	d.reserve()
	for _, raw := range d.rawSamples {
		d.sample(fields{d: d, rest: raw})
	}
	if d.highestString >= uint64(len(d.p.Strings)) || len(d.p.Strings[0]) != 0 {
		d.fail(errMalformed)
	}
	if d.err != nil {
		return nil, d.err
	}
	return &d.p, nil
}

func (d *Decoder) decompress(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		d.plain.Reset()
		err := d.gzip.Reset(bytes.NewReader(data))
		if err == nil {
			_, err = d.plain.ReadFrom(io.LimitReader(&d.gzip, MaxBytes+1))
		}
		if err != nil {
			return nil, fmt.Errorf("decompress: %w", err)
		}
		data = d.plain.Bytes()
	}
	switch {
	case len(data) == 0:
		return nil, errors.New("it is empty")
	case len(data) > MaxBytes:
		return nil, errTooLarge
	}
	return data, nil
}

func (d *Decoder) reset() {
	d.p.Reset()
	d.mappingIDs.reset()
	d.locationIDs.reset()
	d.functionIDs.reset()
	d.err, d.items, d.frames, d.highestString = nil, 0, 0, 0
	d.rawLocations, d.rawSamples, d.depths = d.rawLocations[:0], d.rawSamples[:0], d.depths[:0]
	d.stacks, d.values, d.labels, d.lines = d.stacks[:0], d.values[:0], d.labels[:0], d.lines[:0]
}

// reserve makes room for the samples at once: those already read would keep every outgrown array alive.
func (d *Decoder) reserve() {
	size := 0
	for _, raw := range d.rawSamples {
		size += len(raw)
	}
	// Half of the room may stay unused, and make does not touch it.
	if size = min(size, maxFrames); size > cap(d.stacks) {
		d.stacks = make([]uint32, 0, size+size/4)
	}
	d.values = slices.Grow(d.values, min(size, maxFrames, len(d.rawSamples)*len(d.p.SampleTypes)))
	d.p.Samples = slices.Grow(d.p.Samples, len(d.rawSamples))
}

func (d *Decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *Decoder) countItem() {
	if d.items++; d.items > maxItems {
		d.fail(errTooLarge)
	}
}

func (d *Decoder) string(index uint64) String {
	d.highestString = max(d.highestString, index)
	return String(index)
}

func (d *Decoder) tables(data []byte) {
	p := &d.p
	for f := (fields{d: d, rest: data}); f.next(); d.countItem() {
		switch f.number {
		case fieldSampleType:
			p.SampleTypes = append(p.SampleTypes, d.valueType(f.message()))
		case fieldSample:
			d.rawSamples = append(d.rawSamples, f.bytes())
		case fieldMapping:
			d.mapping(f.message())
		case fieldLocation:
			d.rawLocations = append(d.rawLocations, f.bytes())
		case fieldFunction:
			d.function(f.message())
		case fieldString:
			p.Strings = append(p.Strings, f.bytes())
		case fieldDropFrames:
			p.DropFrames = f.string()
		case fieldKeepFrames:
			p.KeepFrames = f.string()
		case fieldTime:
			if p.TimeNanos != 0 {
				d.fail(errors.New("it is several profiles joined into one file"))
			}
			p.TimeNanos = f.int()
		case fieldDuration:
			p.DurationNanos = f.int()
		case fieldPeriodType:
			p.PeriodType = d.valueType(f.message())
		case fieldPeriod:
			p.Period = f.int()
		case fieldComment:
			d.numbers = f.repeated(d.numbers[:0])
			for _, index := range d.numbers {
				p.Comments = append(p.Comments, d.string(index))
			}
		case fieldDefaultSampleType:
			p.DefaultSampleType = f.string()
		case fieldDocURL:
			p.DocURL = f.string()
		default:
			f.unknown()
		}
	}
}
