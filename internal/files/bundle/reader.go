package bundle

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Records yields the records of a bundle's stream. Each has passed its
// checksum, so those before an error can be trusted. An error comes last.
func Records(r io.Reader) iter.Seq2[*churnv1.Record, error] {
	return func(yield func(*churnv1.Record, error) bool) {
		in := bufio.NewReader(r)
		if err := readHeader(in); err != nil {
			yield(nil, err)
			return
		}
		var buf bytes.Buffer
		for {
			record, err := readRecord(in, &buf)
			if record == nil && err == nil || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

func readHeader(in *bufio.Reader) error {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return broken(err)
	}
	digits, ok := strings.CutPrefix(strings.TrimSpace(string(line)), Magic)
	version, err := strconv.Atoi(digits)
	switch {
	case !ok || err != nil || version < 1:
		return fmt.Errorf("%w: its records have no header", ErrDamaged)
	case version > Version:
		return newer(version)
	}
	return nil
}

// readRecord returns nil at the end mark.
func readRecord(in *bufio.Reader, buf *bytes.Buffer) (*churnv1.Record, error) {
	size, err := binary.ReadUvarint(in)
	switch {
	case err != nil:
		return nil, broken(err)
	case size == 0:
		if _, err := in.ReadByte(); err == nil {
			return nil, fmt.Errorf("%w: data follows its end mark", ErrDamaged)
		}
		return nil, nil
	case size > maxRecord:
		return nil, fmt.Errorf("%w: a record claims %d bytes", ErrDamaged, size)
	}
	// The buffer grows with the bytes that are really there, not with the claim.
	buf.Reset()
	if _, err := io.CopyN(buf, in, int64(size)+crc32.Size); err != nil {
		return nil, broken(err)
	}
	data, sum := buf.Bytes()[:size], buf.Bytes()[size:]
	if crc32.Checksum(data, castagnoli) != binary.LittleEndian.Uint32(sum) {
		return nil, fmt.Errorf("%w: a record fails its checksum", ErrDamaged)
	}
	record := &churnv1.Record{}
	if err := proto.Unmarshal(data, record); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return record, nil
}

func broken(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCut
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}
