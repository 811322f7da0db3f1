// Package files turns whatever a person collected into records. It tells formats
// by their content, and reports each file that it skips as a gap.
package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/files/internal/walk"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Read hands emit the records in paths, which are files, folders, archives,
// bundles or "-" for stdin. The same content gives the same records, in the same
// order, whatever the order of the paths. emit is called from Read's goroutine.
//
// It fails if a path is missing, an input is past a limit or of a newer version,
// or nothing at all can be used.
func Read(ctx context.Context, paths []string, stdin io.Reader, emit func(*churnv1.Record) error) error {
	set, err := walk.Paths(ctx, paths, stdin)
	if err != nil {
		return err
	}
	defer set.Close()
	r := &reader{out: emit, problems: set.Problems, cluster: newCluster(), requests: map[uint64]bool{}, seen: map[identity]string{}}
	r.changed = map[[2]string]bool{}
	files := make([]*file, len(set.Files))
	for i, f := range set.Files {
		files[i] = &file{File: f}
	}
	survey := func(f *file) error { return f.survey(ctx) }
	if err := inOrder(ctx, files, survey, func(*file) error { return nil }); err != nil {
		return err
	}
	r.redactor = redact.New(hashKey(files))
	if hasCompany(files) {
		r.observations = map[observation]bool{}
	}
	r.places = newPlaces(r.cluster, files)
	for _, format := range formats {
		if err := r.readAll(ctx, format, files); err != nil {
			return err
		}
	}
	return r.finish(files, paths)
}

// hashKey derives the redactor's key from every byte of the files that can hold
// credentials. Their raw text is in no export, so the key cannot be worked out from one.
func hashKey(files []*file) []byte {
	var digests []string
	for _, f := range files {
		if slices.ContainsFunc(f.formats, func(format *format) bool { return format.private }) {
			digests = append(digests, f.digest)
		}
	}
	slices.Sort(digests)
	key := sha256.New()
	for _, d := range slices.Compact(digests) {
		key.Write([]byte(d))
	}
	return key.Sum(nil)
}

// reader is the state of one Read.
type reader struct {
	out      func(*churnv1.Record) error
	redactor *redact.Redactor
	cluster  *cluster
	places   *places
	problems []walk.Problem

	records int
	// newest is the latest time of any record so far.
	newest   int64
	requests map[uint64]bool
	seen     map[identity]string
	untimed  []*churnv1.Record

	// inferred holds the changes that no watch reported, and singles the objects that are alone in their files.
	inferred []*churnv1.Change
	singles  []object
	// changed holds the namespaces and names that a watch has seen change.
	changed map[[2]string]bool
	// events counts the Events that were made of tables.
	events int

	// observations is what has been sent. It is nil unless a bundle may repeat some of that.
	observations map[observation]bool
	bundles      []heldBundle
	exports      []*job
	hasCPU       bool
}

// identity tells a second copy of a file, as in a folder that holds an archive and its content.
type identity struct {
	format            *format
	base, pod, digest string
}

// readAll reads the files of one format.
func (r *reader) readAll(ctx context.Context, format *format, files []*file) error {
	var jobs []*job
	for _, f := range files {
		if slices.Contains(f.formats, format) {
			jobs = append(jobs, &job{reader: r, file: f, ctx: ctx, format: format, now: r.now()})
		}
	}
	if format.ofProcess {
		return inOrder(ctx, jobs, (*job).run, (*job).flush)
	}
	for _, j := range jobs {
		if j.isCopy() {
			continue
		}
		if err := j.run(); err != nil {
			return err
		}
	}
	return nil
}

// now is the time near which a date without a year lies.
func (r *reader) now() time.Time {
	if r.newest == 0 {
		return time.Now()
	}
	return time.Unix(0, r.newest)
}

func (r *reader) send(record *churnv1.Record) error {
	r.records++
	r.newest = max(r.newest, record.GetTimeUnixNano())
	r.hasCPU = r.hasCPU || record.GetProfile().GetKind() == churnv1.Profile_KIND_CPU
	if ref := record.GetChange().GetObject(); ref != nil {
		r.changed[[2]string{ref.GetNamespace(), ref.GetName()}] = true
	}
	if r.observations != nil {
		if o, ok := observed(record); ok {
			r.observations[o] = true
		}
	}
	return r.out(record)
}

func (r *reader) finish(files []*file, paths []string) error {
	for _, flush := range []func() error{r.flushUntimed, r.flushBundles, r.flushExports, r.flushInferred} {
		if err := flush(); err != nil {
			return err
		}
	}
	for _, f := range files {
		if r.records == 0 || !f.isQuietLog() {
			r.problems = append(r.problems, f.report()...)
		}
	}
	r.problems = append(r.problems, r.places.problems()...)
	slices.SortStableFunc(r.problems, func(a, b walk.Problem) int { return cmp.Compare(a.Name, b.Name) })
	if r.records == 0 {
		return nothingUsable(paths, r.problems)
	}
	for _, gap := range gaps(r.problems) {
		gap.Reason = r.redactor.Text(gap.Reason)
		if err := r.out(&churnv1.Record{Signal: &churnv1.Record_Gap{Gap: gap}}); err != nil {
			return err
		}
	}
	return nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
