package symbolize

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func self(t testing.TB) []byte {
	data, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func open(t testing.TB, c *Cache, data []byte, origin string) *Binary {
	b, err := c.Open(bytes.NewReader(data), int64(len(data)), origin)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// The runtime reads the same tables, so it is the reference for this very program.
func TestLookupAgreesWithTheRuntime(t *testing.T) {
	b := open(t, NewCache(), self(t), "")
	all := tables{b.file, &b.build.layout}
	var shift uint64
	for i := range all.count {
		if f := all.function(i); b.file.text(f.names+f.field(nameField)) == "os/exec.Command" {
			shift = uint64(reflect.ValueOf(exec.Command).Pointer()) - f.start - f.entry
		}
	}
	random, inlined := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		f := all.function(1 + random.Uint64N(all.count-1)) // The runtime takes the first name for none.
		address := f.start + f.entry + random.Uint64N(max(f.length, 1))
		got := b.Lookup(address).Frames
		if f.kind() == f.wrapper || len(got) == 0 || got[0].Line == 0 {
			continue
		}
		// With a second address to come, the runtime adds the frames that the first was inlined into.
		var want []Frame
		frames := runtime.CallersFrames([]uintptr{uintptr(address + shift + 1), 0})
		for frame, _ := frames.Next(); frame.Function != ""; frame, _ = frames.Next() {
			want = append(want, Frame{frame.Function, frame.File, frame.Line})
		}
		same := func(a, b Frame) bool {
			name, _, _ := strings.Cut(b.Function, "[") // The runtime prints type arguments as dots.
			return a == b || a.File == b.File && a.Line == b.Line && strings.HasPrefix(a.Function, name+"[")
		}
		// It also keeps a wrapper if that is the innermost.
		if !slices.EqualFunc(got, want, same) && !slices.EqualFunc(got, want[min(1, len(want)):], same) {
			t.Fatalf("%#x: got %v, want %v", address, got, want)
		}
		inlined += min(len(got)-1, 1)
	}
	if inlined < 100 || b.Err() != nil {
		t.Errorf("%d addresses in inlined calls; %v", inlined, b.Err())
	}
	if b.Lookup(0).Go || b.Lookup(b.CodeEnd()+1<<32).Go {
		t.Error("an address outside the program is taken for Go")
	}
}

func TestSymbolsAreSharedByBuildAndOrigin(t *testing.T) {
	c, data := NewCache(), self(t)
	first := open(t, c, data, "image")
	if open(t, c, data, "image").build != first.build {
		t.Error("the same build was read again")
	}
	if open(t, c, data, "other image").build == first.build {
		t.Error("another image got these symbols by claiming their build ID")
	}
	id := []byte(first.buildIDIn(t))
	rebuilt := bytes.Replace(data, id, append(slices.Clone(id[:len(id)-8]), "rebuilt!"...), 1)
	if open(t, c, rebuilt, "image").build == first.build {
		t.Error("another build got these symbols")
	}
}

func (b *Binary) buildIDIn(t *testing.T) string {
	m, err := readImage(b.file)
	if err != nil {
		t.Fatal(err)
	}
	return m.buildID()
}

func TestUnreadableFilesAreExplained(t *testing.T) {
	data := self(t)
	foreign := slices.Clone(data[:64])
	le.PutUint16(foreign[18:], uint16(elf.EM_S390))
	for want, c := range map[string]struct {
		data []byte
		size int64
	}{
		"not a Go program":  {[]byte("#!/bin/sh\n"), 10},
		"amd64 and arm64":   {foreign, 64},
		"larger than 2 GiB": {data, 3 << 30},
		"damaged":           {data[:100], 100},
		"cannot be read":    {data[:4096], int64(len(data))},
	} {
		if _, err := NewCache().Open(bytes.NewReader(c.data), c.size, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// patched is a file with some bytes replaced.
type patched struct {
	data, patch []byte
	at          int64
}

func (p patched) ReadAt(to []byte, at int64) (int, error) {
	n, err := bytes.NewReader(p.data).ReadAt(to, at)
	if p.at < at+int64(n) && at < p.at+int64(len(p.patch)) {
		copy(to[max(0, p.at-at):n], p.patch[max(0, at-p.at):])
	}
	return n, err
}

// Random bytes would never get past the headers, so each input damages one table of a real program.
func FuzzOpen(f *testing.F) {
	data := self(f)
	good := open(f, NewCache(), data, "")
	m, _ := readImage(good.file)
	module, _ := m.section(".go.module", ".noptrdata")
	l := good.build.layout
	first := tables{good.file, &l}.function(0)
	regions := []uint64{0, le.Uint64(data[40:]), module.Off, l.names - 72, l.units, l.values, l.funcs, first.at, l.data}
	for region := range regions {
		for _, at := range []uint16{0, 8, 24, 56} {
			f.Add(uint8(region), at, bytes.Repeat([]byte{0xff}, 64))
			f.Add(uint8(region), at, make([]byte, 64))
		}
	}
	f.Fuzz(func(t *testing.T, region uint8, at uint16, patch []byte) {
		b, err := NewCache().Open(patched{data, patch, int64(regions[int(region)%len(regions)]) + int64(at)}, int64(len(data)), "")
		if errors.Is(err, io.EOF) {
			t.Errorf("read past the end: %v", err)
		}
		for address := l.start; err == nil && address < l.start+1<<14; address += 61 {
			if n := len(b.Lookup(address).Frames); n > maxInlined+1 {
				t.Fatalf("%d frames", n)
			}
		}
	})
}
