package podlog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestATailSkipsThePastAndOutlastsTruncationAndRotation(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "operator.log")
	must(os.WriteFile(path, []byte("past\n"), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	tail, err := openTail(ctx, path)
	must(err)
	defer func() { tail.file.Close() }()
	lines := bufio.NewReader(tail)
	next := func(content, want string) {
		t.Helper()
		must(os.WriteFile(path, []byte(content), 0o600))
		if got, err := lines.ReadString('\n'); got != want {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
	}
	next("past\nadded\n", "added\n")
	next("cut\n", "cut\n")
	must(os.Rename(path, path+".1"))
	next("a longer one in a new file\n", "a longer one in a new file\n")
	stop()
	if _, err := lines.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("after the end: %v", err)
	}
}
