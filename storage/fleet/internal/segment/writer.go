package segment

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

const (
	// blockBytes of records are compressed together.
	blockBytes = 256 << 10
	// A segment is full at either size, which bounds the memory of its writer and of its readers.
	fullBytes      = 16 << 20
	fullTableBytes = 48 << 20
)

// Segment is an encoded segment, with what the catalogue says of it.
type Segment struct {
	Data    []byte
	Span    codec.Span
	Signals []codec.Signal
}

// Writer builds a segment. The zero value is an empty one.
type Writer struct {
	streams []*openStream
	byName  map[codec.Stream]*openStream
	packers map[codec.Stream]*symbols.Packer
	owners  []codec.Stream
	done    []written
	// bytes counts the blocks that are done, and the plain entries of the others.
	bytes      int
	tableBytes int
}

type openStream struct {
	codec.Stream
	entries []codec.Entry
	bytes   int
}

type written struct {
	piece
	data []byte
}

// Add appends an entry to its stream. A profile, if there is one, is packed into it.
func (w *Writer) Add(s codec.Stream, e codec.Entry, profile *pprofwire.Profile) {
	if w.byName == nil {
		w.byName, w.packers = map[codec.Stream]*openStream{}, map[codec.Stream]*symbols.Packer{}
	}
	if profile != nil {
		owner := s.SymbolsOwner()
		if w.packers[owner] == nil {
			w.packers[owner], w.owners = symbols.NewPacker(symbols.NewTable()), append(w.owners, owner)
		}
		packer := w.packers[owner]
		before := packer.Size()
		e.Profile = packer.Pack(profile, e.Start)
		w.tableBytes += packer.Size() - before
	}
	open := w.byName[s]
	if open == nil {
		open = &openStream{Stream: s}
		w.byName[s], w.streams = open, append(w.streams, open)
	}
	size := len(e.Record) + len(e.Profile)
	open.entries, open.bytes, w.bytes = append(open.entries, e), open.bytes+size, w.bytes+size
	if open.bytes >= blockBytes {
		w.endBlock(open)
	}
}

// Copy appends an entry whose profile, if it has one, was packed for another table.
func (w *Writer) Copy(s codec.Stream, e codec.Entry, table *symbols.Table) error {
	if len(e.Profile) == 0 {
		w.Add(s, e, nil)
		return nil
	}
	profile, err := table.Unpack(e.Profile, e.Start)
	if err == nil {
		w.Add(s, e, profile)
	}
	return err
}

func (w *Writer) endBlock(open *openStream) {
	span := codec.Never
	for _, e := range open.entries {
		span = span.Union(e.Span)
	}
	data := seal(codec.EncodeBlock(open.entries))
	w.done = append(w.done, written{piece{stream: open.Stream, span: span}, data})
	w.bytes += len(data) - open.bytes
	open.entries, open.bytes = nil, 0
}

// Full reports whether further entries belong in another segment.
func (w *Writer) Full() bool {
	return w.bytes >= fullBytes || w.tableBytes >= fullTableBytes
}

// Finish returns the segment. The writer is of no more use.
func (w *Writer) Finish() Segment {
	out := Segment{Span: codec.Never}
	for _, open := range w.streams {
		if len(open.entries) > 0 {
			w.endBlock(open)
		}
		out.Signals = append(out.Signals, open.Signal)
	}
	slices.Sort(out.Signals)
	out.Signals = slices.Compact(out.Signals)
	for _, owner := range w.owners {
		w.done = append(w.done, written{piece{stream: owner, span: codec.Never}, seal(w.packers[owner].Delta())})
	}
	slices.SortStableFunc(w.done, func(a, b written) int {
		return cmp.Or(cmp.Compare(rank(a.piece), rank(b.piece)),
			cmp.Compare(a.stream.Namespace, b.stream.Namespace), cmp.Compare(a.stream.Workload, b.stream.Workload))
	})
	pieces := make([]piece, len(w.done))
	for i, d := range w.done {
		pieces[i], out.Span = d.piece, out.Span.Union(d.span)
		pieces[i].length = int64(len(d.data))
	}
	index := encodeIndex(pieces)
	out.Data = append(binary.BigEndian.AppendUint32([]byte{format}, uint32(len(index))), index...)
	for _, d := range w.done {
		out.Data = append(out.Data, d.data...)
	}
	return out
}

// rank puts side by side what is read together. What queries of later periods
// look back for comes first, so that it is fetched with the index.
func rank(p piece) int {
	switch {
	case codec.LookBack(p.stream.Signal) > 0:
		return 0
	case p.isTable() || p.stream.Signal == codec.ProfileSignal:
		return 2
	case p.stream.Signal == codec.ChangeSignal:
		return 3
	}
	return 1
}
