package walk

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

func TestABombIsRefusedBeforeMuchOfItIsParsed(t *testing.T) {
	const mebibyte = 1 << 20
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	if _, err := w.Write(bytes.Repeat([]byte("a line.\n"), mebibyte/8)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for size, bomb := range map[int64]bool{limit.RatioFrom: false, limit.RatioFrom + mebibyte: true} {
		set, err := Paths(t.Context(), []string{"-"}, bytes.NewReader(bytes.Repeat(member.Bytes(), int(size/mebibyte))))
		if err != nil {
			t.Fatal(err)
		}
		defer set.Close()
		r, err := set.Files[0].Open()
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		n, err := io.Copy(io.Discard, r)
		if bomb && (!Fatal(err) || n > 2*mebibyte) || !bomb && (err != nil || n != size) {
			t.Errorf("of %d bytes, %d were passed on: %v", size, n, err)
		}
	}
}
