package files

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/files/internal/limit"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func zst(t *testing.T, s string) string {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	must(t, err)
	return string(w.EncodeAll([]byte(s), nil))
}

func TestArchivesGiveWhatTheirFolderGives(t *testing.T) {
	files := capture(t)
	want := read(t, files.write(t))
	for name, archive := range map[string]string{
		"zip": files.zip(t), "tar": files.tar(t), "tar.gz": gz(t, files.tar(t)), "tar.zst": zst(t, files.tar(t)),
		"zip in tar.gz in zip": tree{"a": gz(t, tree{"b.zip": files.zip(t)}.tar(t))}.zip(t),
	} {
		for _, got := range []result{readText(t, archive), read(t, filepath.Join(tree{"renamed.txt": archive}.write(t), "renamed.txt"))} {
			same(t, name, got.records, want.records)
			same(t, name+": gaps", got.gaps, nil)
		}
	}
}

func TestArchivesWriteNothing(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(dir+"/in", 0o700))
	t.Chdir(dir + "/in")
	t.Setenv("TMPDIR", dir+"/in")
	files := tree{"../up": logText, dir + "/absolute": metricsText}
	// The padding is more than is held in memory.
	for _, archive := range []string{files.zip(t), files.tar(t) + strings.Repeat("\x00", 33<<20)} {
		same(t, "records", len(readText(t, archive).records), 2)
	}
	for folder, want := range map[string]int{dir: 1, dir + "/in": 0} {
		entries, err := os.ReadDir(folder)
		must(t, err)
		same(t, "entries of "+folder, len(entries), want)
	}
}

func TestACutTarKeepsItsFirstMembers(t *testing.T) {
	noise := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	files := tree{"a": logText, "b.zip": tree{"m": metricsText}.zip(t), "c": string(noise)}
	for _, archive := range []string{files.tar(t), gz(t, files.tar(t))} {
		got := readText(t, archive[:len(archive)-5000])
		same(t, "records", got.summary(), []string{"log cart", "log till", "log cart", "metrics 12.5"})
		mentions(t, strings.Join(got.gaps, "\n"), "standard input was read only in part: it is cut short")
	}
}

func TestLimits(t *testing.T) {
	nested := logText
	for range limit.Nesting {
		nested = gz(t, nested)
	}
	same(t, "records at the limit of nesting", len(readText(t, nested).records), 1)
	blanks := strings.Repeat(" ", 1<<20-1) + "\n"
	for want, input := range map[string]string{
		"deeper than the limit of 8 levels":        gz(t, nested),
		"expands past the limit of 500 times":      strings.Repeat(gz(t, blanks), 100),
		"expands past the limit of 500 times its ": tree{"a": strings.Repeat(blanks, 65)}.zip(t),
		"deeper than the limit of 512 levels":      `{"apiVersion":"v1","metadata":` + strings.Repeat("[", 600),
		"nests deeper than the limit of 512":       "apiVersion: v1\nspec: " + strings.Repeat("[", 600) + strings.Repeat("]", 600),
		"limit of 150000 entries in flow style":    "apiVersion: v1\nspec: [" + strings.Repeat("1,", limit.YAMLEntries) + "]\n",
		"aliases in the YAML":                      "apiVersion: v1\na: &a " + strings.Repeat("x", 1<<20) + "\nb:\n" + strings.Repeat("- *a\n", 1000),
	} {
		mentions(t, fmt.Sprint(tryRead(t, input, "-").err), "standard input", want)
	}
	huge := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":[` + strings.Repeat("{},", limit.ObjectMappings) + "{}]}\n"
	mentions(t, strings.Join(readText(t, huge+podYAML).gaps, ""), "the object at line 1 was left out", "limit of 200000 mappings")
}

func bundleOf(t *testing.T, records []*churnv1.Record) string {
	var buf bytes.Buffer
	w := bundle.NewWriter(&buf, bundle.Manifest{})
	for _, r := range records {
		must(t, w.Add(r))
	}
	must(t, w.Close())
	return buf.String()
}

func TestBundles(t *testing.T) {
	want := read(t, capture(t).write(t)).records
	data := bundleOf(t, want)
	for name, content := range (tree{"a.churn": data, "a.zip": data, "wrapped.zip": tree{"a.churn": data}.zip(t)}) {
		got := read(t, filepath.Join(tree{name: content}.write(t), name))
		same(t, name, got.records, want)
		same(t, name+": gaps", got.gaps, nil)
	}
	newer := tree{"manifest.json": `{"format":"churnctl.bundle","version":2}`, "records.v2": "?"}
	mentions(t, fmt.Sprint(tryRead(t, newer.zip(t), "-").err), "format version 2", "upgrade churnctl")
}

func TestACutZipIsRefusedWithTheCause(t *testing.T) {
	// The index of the inner zip is near the end of what is left of the outer one.
	var nested bytes.Buffer
	outer := zip.NewWriter(&nested)
	w, err := outer.CreateHeader(&zip.FileHeader{Name: "inner.zip", Method: zip.Store})
	must(t, err)
	_, err = io.WriteString(w, tree{"m": metricsText}.zip(t))
	must(t, errors.Join(err, outer.Close()))

	for _, data := range []string{bundleOf(t, read(t, capture(t).write(t)).records), nested.String()} {
		for n := 4; n < len(data); n += 13 {
			mentions(t, fmt.Sprint(tryRead(t, data[:n], "-").err), "it is a zip that is cut short", "bsdtar")
		}
	}
	got := read(t, tree{"cut.zip": nested.String()[:100], "log": logText}.write(t))
	mentions(t, strings.Join(got.gaps, ""), "cut.zip was skipped: it is a zip that is cut short")
}
