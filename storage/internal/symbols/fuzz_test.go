package symbols

import (
	"math/rand/v2"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

func random(n uint64) []byte { return pproftest.Bytes(pproftest.Random(rand.New(rand.NewPCG(n, 0)))) }

func pack(t testing.TB, data []byte) (p *pprofwire.Profile, delta, body []byte) {
	t.Helper()
	p, err := new(pprofwire.Decoder).Decode(data)
	if err != nil {
		t.Skip(err)
	}
	k := NewPacker(NewTable())
	body = k.Pack(p, 5)
	return p, k.Delta(), body
}

func unpack(delta, body []byte) ([]byte, error) {
	t := NewTable()
	if delta != nil {
		if err := t.Apply(delta); err != nil {
			return nil, err
		}
	}
	parsed, err := t.Parse(body, 5)
	if err != nil {
		return nil, err
	}
	return t.Expand(parsed)
}

// FuzzPack holds that whatever the decoder accepts survives packing.
func FuzzPack(f *testing.F) {
	for n := range uint64(6) {
		p, _, _ := pack(f, random(n))
		f.Add(p.Append(nil))
	}
	f.Add((&pprofwire.Profile{Strings: [][]byte{nil}, Samples: make([]pprofwire.Sample, 3)}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, delta, body := pack(t, data)
		got, err := unpack(delta, body)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := pproftest.Describe(data); err == nil {
			if err := pproftest.Same(data, got); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// FuzzUnpack holds that any stored bytes give an error or a sound profile.
func FuzzUnpack(f *testing.F) {
	for n := range uint64(6) {
		_, delta, body := pack(f, random(n))
		var sections [3][]byte
		frames := wire.NewReader(delta)
		for i := range sections {
			sections[i], _ = wire.Decompress(nil, frames.Bytes())
		}
		f.Add(sections[0], sections[1], sections[2], body)
	}
	f.Fuzz(func(t *testing.T, numbers, text, ranks, body []byte) {
		var delta wire.Buffer
		for _, section := range [][]byte{numbers, text, ranks} {
			delta.Bytes(wire.Compress(nil, section))
		}
		if data, err := unpack(delta, body); err == nil {
			if _, err := new(pprofwire.Decoder).Decode(data); err != nil {
				t.Fatal(err)
			}
		}
	})
}
