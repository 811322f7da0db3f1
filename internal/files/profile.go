package files

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
	"github.com/churnctl/churnctl/internal/files/internal/text"
	"github.com/churnctl/churnctl/internal/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var profileFormat = &format{head: isProfile, read: readProfile, ofProcess: true}

// Fields of pprof's Profile message.
const (
	sampleTypeField = 1
	functionField   = 5
	stringField     = 6
	timeField       = 9
	lastField       = 15
)

// isProfile looks for the fields of profile.proto, which has no magic number.
func isProfile(head []byte) bool {
	if text.Is(head) {
		return false
	}
	fields := 0
	for ; len(head) > 0; fields++ {
		number, kind, n := protowire.ConsumeTag(head)
		if n < 0 || number > lastField || kind != protowire.BytesType && (kind != protowire.VarintType || number <= stringField) {
			return false
		}
		size := protowire.ConsumeFieldValue(number, kind, head[n:])
		if size < 0 {
			break
		}
		head = head[n+size:]
	}
	return fields > 0
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readProfile passes a profile on uncompressed, so that nobody inflates it twice.
func readProfile(j *job) error {
	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	if _, err := buf.ReadFrom(io.LimitReader(j.in, limit.ItemBytes+1)); err != nil {
		return err
	}
	if buf.Len() > limit.ItemBytes {
		return limit.Exceeded("collect a shorter one", "the profile is larger than the limit of %d MiB", limit.ItemBytes>>20)
	}
	o, ok := outlineOf(buf.Bytes())
	kind := o.kind()
	switch {
	case !ok:
		j.note("it starts as a pprof profile does, but is cut short or damaged", "Copy or collect it again.")
	case kind == churnv1.Profile_KIND_UNSPECIFIED:
		j.note("it is a profile, but not of CPU, goroutines or the heap", "Collect /debug/pprof/profile.")
	case o.samples > 0 && !o.symbols:
		j.note("the profile has addresses and no function names", "Add them with go tool pprof -proto BINARY PROFILE.")
	default:
		j.digest = strconv.FormatUint(xxhash.Sum64(buf.Bytes()), 16)
		j.exported = o.exported
		j.keepProfile(kind, j.timeOr(o.start), bytes.Clone(buf.Bytes()))
	}
	return nil
}

func (j *job) keepProfile(kind churnv1.Profile_Kind, at int64, data []byte) {
	p := &churnv1.Profile{Kind: kind, Source: churnv1.Profile_SOURCE_PPROF, Pprof: data}
	j.keep(&churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Profile{Profile: p}})
}

// outline is what a profile's outermost fields tell.
type outline struct {
	sampleTypes       []string
	start             int64
	samples           int
	symbols, exported bool
}

func outlineOf(data []byte) (o outline, ok bool) {
	var types []uint64
	strings := make([][]byte, 0, 2048)
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 {
			return o, false
		}
		size := protowire.ConsumeFieldValue(number, kind, data[n:])
		if size < 0 {
			return o, false
		}
		value, width := protowire.ConsumeVarint(data[n:])
		switch body := data[n+min(size, max(width, 0)) : n+size]; number {
		case sampleTypeField:
			// ValueType starts with its type, unless that is the empty string.
			if name, ok := bytes.CutPrefix(body, []byte{1 << 3}); ok {
				index, _ := protowire.ConsumeVarint(name)
				types = append(types, index)
			}
		case sampleTypeField + 1:
			o.samples++
		case functionField:
			o.symbols = true
		case stringField:
			strings, o.exported = append(strings, body), o.exported || string(body) == pprofwire.ExportComment
		case timeField:
			o.start = max(0, int64(value))
		}
		data = data[n+size:]
	}
	for _, index := range types {
		if index >= uint64(len(strings)) {
			return o, false
		}
		o.sampleTypes = append(o.sampleTypes, string(strings[index]))
	}
	return o, len(types) > 0
}

func (o outline) kind() churnv1.Profile_Kind {
	has := func(name string) bool { return slices.Contains(o.sampleTypes, name) }
	switch {
	case has("cpu"):
		return churnv1.Profile_KIND_CPU
	case has("goroutine"), has("goroutines"):
		return churnv1.Profile_KIND_GOROUTINE
	case has("alloc_space"), has("inuse_space"):
		return churnv1.Profile_KIND_HEAP
	}
	return churnv1.Profile_KIND_UNSPECIFIED
}
