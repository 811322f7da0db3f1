package pprofwire

import (
	"bytes"
	"compress/gzip"
	"errors"
	"math/rand/v2"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
)

func TestRoundTripAgreesWithPprof(t *testing.T) {
	var inputs [][]byte
	for seed := range uint64(150) {
		inputs = append(inputs, pproftest.Bytes(pproftest.Random(rand.New(rand.NewPCG(seed, 1)))))
	}
	for _, name := range []string{"goroutine", "allocs"} {
		var b bytes.Buffer
		if err := pprof.Lookup(name).WriteTo(&b, 0); err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, b.Bytes())
	}
	var d Decoder
	for i, data := range inputs {
		p, err := d.Decode(data)
		if err != nil {
			t.Fatalf("input %d: %v", i, err)
		}
		if p.Extended {
			t.Errorf("input %d has a field that the model lacks", i)
		}
		if err := pproftest.Same(data, p.Append(nil)); err != nil {
			t.Fatalf("input %d: %v", i, err)
		}
		o, err := new(Decoder).Outline(data)
		if err != nil || o.TimeNanos != p.TimeNanos || o.Samples != len(p.Samples) || o.Functions != len(p.Functions) || !p.Is(p.SampleTypes[0].Type, o.SampleTypes[0]) {
			t.Errorf("input %d has the outline %+v, %v", i, o, err)
		}
	}
}

func TestBadProfilesAreRefused(t *testing.T) {
	base := (&Profile{Strings: [][]byte{nil}, TimeNanos: 1}).Append(nil)
	with := func(field byte, message ...byte) []byte {
		return append(append(bytes.Clone(base), field<<3|2, byte(len(message))), message...)
	}
	whole := pproftest.Bytes(pproftest.Random(rand.New(rand.NewPCG(1, 1))))
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":            {nil, "empty"},
		"text":             {[]byte("404 page not found\n"), "not in pprof's format"},
		"cut gzip":         {whole[:len(whole)/2], "decompress"},
		"cut message":      {append(bytes.Clone(base), fieldSample<<3|2, 9), "cut short"},
		"joined":           {append(bytes.Clone(base), base...), "several profiles"},
		"missing location": {with(fieldSample, 1<<3, 7), "location that it lacks"},
		"missing function": {with(fieldLocation, 1<<3, 1, 4<<3|2, 2, 1<<3, 7), "function that it lacks"},
		"missing string":   {with(fieldSampleType, 1<<3, 7), "not in pprof's format"},
		"zero ID":          {with(fieldFunction), "zero or used twice"},
		"spare value":      {with(fieldSample, 2<<3, 7), "1 values for 0"},
	} {
		if _, err := new(Decoder).Decode(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}
}

func TestExpansionIsLimited(t *testing.T) {
	var megabyte bytes.Buffer
	w := gzip.NewWriter(&megabyte)
	if _, err := w.Write(make([]byte, 1<<20)); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	inlined := &Profile{
		Strings: [][]byte{nil}, Functions: []Function{{}},
		Locations: []Location{{Lines: make([]Line, 10_000)}}, Samples: []Sample{{Locations: make([]uint32, 10_000)}},
	}
	for name, data := range map[string][]byte{"bytes": bytes.Repeat(megabyte.Bytes(), MaxBytes>>20+1), "frames": inlined.Append(nil)} {
		if _, err := new(Decoder).Decode(data); !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %v, want %v", name, err, errTooLarge)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(8) {
		var b bytes.Buffer
		if err := pproftest.Random(rand.New(rand.NewPCG(seed, 2))).WriteUncompressed(&b); err != nil {
			f.Fatal(err)
		}
		f.Add(b.Bytes())
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, data []byte) {
		_, outlineErr := d.Outline(data)
		p, err := d.Decode(data)
		if err != nil {
			return
		}
		if outlineErr != nil && len(p.SampleTypes) > 0 {
			t.Fatalf("a profile that was read has no outline: %v", outlineErr)
		}
		again := p.Append(nil)
		if reference, err := profile.ParseUncompressed(data); err == nil && reference.CheckValid() == nil {
			if err := pproftest.Same(data, again); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := d.Decode(again); err != nil {
			t.Fatalf("a profile that was read cannot be read back: %v", err)
		}
	})
}
