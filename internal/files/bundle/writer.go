package bundle

import (
	"archive/zip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// dosEpoch is 1 January 1980 as zip writes it. A real time would make equal bundles differ.
const dosEpoch = 1<<5 | 1

// Writer streams a bundle. The same manifest and records give the same bytes.
// It is not safe for concurrent use.
type Writer struct {
	zip     *zip.Writer
	records io.Writer
	buf     []byte
	err     error
}

// NewWriter starts a bundle. A failure to write shows in Add or Close.
func NewWriter(out io.Writer, m Manifest) *Writer {
	w := &Writer{zip: zip.NewWriter(out)}
	w.zip.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(out, flate.DefaultCompression)
	})
	w.err = w.start(m)
	return w
}

func (w *Writer) start(m Manifest) error {
	m.Format, m.Version = Format, Version
	member, err := w.create(manifestName)
	if err != nil {
		return err
	}
	enc := json.NewEncoder(member)
	enc.SetIndent("", "  ")
	if err := enc.Encode(m); err != nil {
		return err
	}
	if w.records, err = w.create(recordsName); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w.records, "%s%d\n", Magic, Version)
	return err
}

func (w *Writer) create(name string) (io.Writer, error) {
	// Modified would add a field with a time zone.
	return w.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, ModifiedDate: dosEpoch})
}

// Add appends one record.
func (w *Writer) Add(r *churnv1.Record) error {
	if w.err != nil {
		return fmt.Errorf("write bundle: %w", w.err)
	}
	size := proto.Size(r)
	if size == 0 || size > maxRecord {
		return fmt.Errorf("write bundle: a record has %d bytes; it must have from 1 to %d", size, maxRecord)
	}
	head := binary.AppendUvarint(w.buf[:0], uint64(size))
	buf, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(head, r)
	if err != nil {
		return fmt.Errorf("write bundle: %w", err)
	}
	w.buf = binary.LittleEndian.AppendUint32(buf, crc32.Checksum(buf[len(head):], castagnoli))
	if _, w.err = w.records.Write(w.buf); w.err != nil {
		return fmt.Errorf("write bundle: %w", w.err)
	}
	return nil
}

// Close finishes the bundle. It does not close the underlying writer.
func (w *Writer) Close() error {
	err := w.err
	if err == nil {
		_, err = w.records.Write([]byte{0})
	}
	if err == nil {
		err = w.zip.Close()
	}
	if err != nil {
		return fmt.Errorf("write bundle: %w", err)
	}
	w.err = errors.New("it is already closed")
	return nil
}
