package symbolize

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	maxHeaders = 512
	maxNote    = 512
	relaSize   = 24
)

// ErrNotGo is returned for a file that Go's linker did not write, or that was packed afterwards.
var ErrNotGo = errors.New("it is not a Go program")

// image is an executable's headers. debug/elf's reader is not meant for hostile files: it inflates what they tell it to.
type image struct {
	*file
	segments []elf.Prog64
	sections []elf.Section64
	names    uint64
}

func readImage(f *file) (*image, error) {
	var h elf.Header64
	if _, err := binary.Decode(f.bytes(0, min(f.size, 64)), le, &h); err != nil || string(h.Ident[:4]) != elf.ELFMAG {
		return nil, errors.Join(f.err, ErrNotGo)
	}
	if m := elf.Machine(h.Machine); elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || m != elf.EM_X86_64 && m != elf.EM_AARCH64 {
		return nil, fmt.Errorf("it is built for %s, and Go keeps frame pointers only on amd64 and arm64", m)
	}
	if h.Phnum > maxHeaders || h.Shnum > maxHeaders || h.Shstrndx >= h.Shnum {
		return nil, ErrNotGo
	}
	m := &image{file: f, segments: make([]elf.Prog64, h.Phnum), sections: make([]elf.Section64, h.Shnum)}
	_, segmentsErr := binary.Decode(f.bytes(h.Phoff, uint64(binary.Size(m.segments))), le, m.segments)
	_, sectionsErr := binary.Decode(f.bytes(h.Shoff, uint64(binary.Size(m.sections))), le, m.sections)
	if segmentsErr != nil || sectionsErr != nil {
		f.fail(errDamaged)
		return nil, f.err
	}
	m.names = m.sections[h.Shstrndx].Off
	return m, nil
}

// section returns the first of the named sections that there is.
func (m *image) section(names ...string) (elf.Section64, bool) {
	for _, name := range names {
		for _, s := range m.sections {
			if m.text(m.names+uint64(s.Name)) == name {
				return s, true
			}
		}
	}
	return elf.Section64{}, false
}

// offset returns where in the file the n bytes at an address are.
func (m *image) offset(address, n uint64) (uint64, bool) {
	for _, s := range m.segments {
		in := address - s.Vaddr
		inSegment := address >= s.Vaddr && in < s.Filesz && n <= s.Filesz-in
		if elf.ProgType(s.Type) == elf.PT_LOAD && inSegment {
			return s.Off + in, s.Off+in < m.size && n <= m.size-s.Off-in
		}
	}
	return 0, false
}

func (m *image) codeEnd() (end uint64) {
	for _, s := range m.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_X != 0 {
			end = max(end, s.Vaddr+s.Filesz)
		}
	}
	return end
}

func (m *image) buildID() string {
	s, _ := m.section(".note.go.buildid")
	return string(m.bytes(s.Off, min(s.Size, maxNote)))
}

// relocate fills in the pointers that a position-independent file leaves to the loader.
func (m *image) relocate(data []byte, address uint64) {
	const chunk = 4096 * relaSize
	for _, s := range m.sections {
		for at := uint64(0); elf.SectionType(s.Type) == elf.SHT_RELA && at < s.Size && m.err == nil; at += chunk { //nolint:misspell // ELF names it so.
			for r := m.bytes(s.Off+at, min(chunk, s.Size-at)); len(r) >= relaSize; r = r[relaSize:] {
				in, kind := le.Uint64(r)-address, le.Uint64(r[8:])
				if in < uint64(len(data)) && (kind == uint64(elf.R_X86_64_RELATIVE) || kind == uint64(elf.R_AARCH64_RELATIVE)) {
					copy(data[in:], r[16:relaSize])
				}
			}
		}
	}
}
