//go:build linux

package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
	"github.com/churnctl/churnctl/storage/storagetest"
)

func TestWrongSettingsAreNamedAndPasswordsAreNot(t *testing.T) {
	used, fresh := emptyStore(t), emptyStore(t)
	must(t, replica(t, used).Append(batchOf("agent", 1, logIn("a", epoch))))
	withPassword := func(password string) string { return strings.Replace(fresh.Database, servers.Password, password, 1) }
	for _, c := range []struct{ bucket, database, want string }{
		{"churn/prefix", fresh.Database, "is not s3://NAME/PREFIX"},
		{"s3://key:hunter2@churn", fresh.Database, "is not s3://NAME/PREFIX"},
		{"s3://absent/prefix", fresh.Database, "does not exist"},
		{used.Bucket, fresh.Database, "belongs to another database"},
		{fresh.Bucket, used.Database, "records are not in"},
		{fresh.Bucket, withPassword("hunter2"), "password authentication failed"},
		{fresh.Bucket, withPassword("hunter2%zz"), "percent-encode"},
		{fresh.Bucket, withPassword("1/hunter2"), "percent-encode"},
		{fresh.Bucket, withPassword("1#hunter2"), "percent-encode"},
		{fresh.Bucket, "host=127.0.0.1 password=hunter2", "is not postgres://"},
		{fresh.Bucket, strings.Replace(withPassword("hunter2"), "disable", "maybe&password=hunter2", 1), "sslmode"},
	} {
		_, err := Open(t.Context(), Options{Bucket: c.bucket, Database: c.database})
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") || strings.Contains(text, servers.Password) {
			t.Errorf("got %q, want %q", text, c.want)
		}
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	if _, err := Open(t.Context(), fresh); !strings.Contains(fmt.Sprint(err), "SignatureDoesNotMatch") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestADatabaseTakesOneBucketBeforeItHasRecords(t *testing.T) {
	o := emptyStore(t)
	var starts errgroup.Group
	var opened atomic.Int32
	for i := range 4 {
		own := o
		own.Bucket += fmt.Sprint("-", i)
		starts.Go(func() error {
			s, err := Open(t.Context(), own)
			if err == nil {
				opened.Add(1)
				return s.Close()
			}
			if strings.Contains(err.Error(), "first used with") {
				return nil
			}
			return err
		})
	}
	if must(t, starts.Wait()); opened.Load() != 1 {
		t.Errorf("the database was opened with %d buckets", opened.Load())
	}
}

func TestMigrationsRunOnceAndWhole(t *testing.T) {
	o := emptyStore(t)
	var starts errgroup.Group
	for range 4 {
		starts.Go(func() error {
			s, err := Open(t.Context(), o)
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	must(t, starts.Wait())
	s, r := replica(t, o), logIn("a", epoch)
	must(t, s.Append(batchOf("agent", 1, r)))

	later := fstest.MapFS{}
	names, err := fs.Glob(migrations, "migrations/*")
	must(t, err)
	for _, name := range names {
		later[name] = &fstest.MapFile{Data: []byte("this has been applied")}
	}
	later["migrations/9998.sql"] = &fstest.MapFile{Data: []byte("create table more ();")}
	later["migrations/9999.sql"] = &fstest.MapFile{Data: []byte("this fails")}
	if err := s.db.migrate(t.Context(), later); err == nil || count(t, s, "migrations") != len(names) {
		t.Fatalf("got %v, and version %d", err, count(t, s, "migrations"))
	}
	delete(later, "migrations/9999.sql")
	must(t, errors.Join(s.db.migrate(t.Context(), later), s.db.migrate(t.Context(), later)))
	storagetest.Expect(t, s, nil, r)
	if _, err := Open(t.Context(), o); !strings.Contains(fmt.Sprint(err), "upgrade churn-server") {
		t.Errorf("an older release got %v", err)
	}
}

func copyAll(t *testing.T, s *Store, dir, unnamed string) (records int) {
	from, err := bolt.OpenExport(filepath.Join(dir, bolt.FileName))
	must(t, err)
	defer from.Close()
	parts, err := from.Parts()
	must(t, err)
	for _, part := range parts {
		n, err := s.CopyPart(t.Context(), from, part, unnamed)
		must(t, err)
		records += n
	}
	positions, err := from.Positions()
	must(t, errors.Join(err, s.CopyPositions(t.Context(), positions)))
	return records
}

func appendTo(t *testing.T, dir string, batches ...*churnv1.IngestRequest) {
	db, err := bolt.Open(dir, bolt.Options{})
	must(t, err)
	must(t, errors.Join(db.Append(batches...), db.Close()))
}

func TestACopyIsWholeAndCanBeRepeated(t *testing.T) {
	o := emptyStore(t)
	p := newProxy(t)
	s, dir, backup, twin := replica(t, o), t.TempDir(), t.TempDir(), t.TempDir()
	var live []*churnv1.Record
	for i := range int64(20) {
		live = append(live, logIn([]string{"a", "b"}[i%2], epoch+i%7*hour/2+i))
	}
	timed, timeless := logIn("a", epoch-99*hour), logIn("a", 0)
	imported := batchOf("import", 1, timeless, timed)
	imported.Imported = true
	appendTo(t, dir, batchOf("agent", 1, live[:14]...), imported)
	must(t, os.CopyFS(backup, os.DirFS(dir)))

	// The first try is cut off.
	p.during(func() {
		from, err := bolt.OpenExport(dir)
		must(t, err)
		defer from.Close()
		parts, err := from.Parts()
		must(t, err)
		if _, err := s.CopyPart(t.Context(), from, parts[0], ""); err == nil {
			t.Error("the copy did not fail")
		}
	}, nil, refuse(403, "AccessDenied"))
	storagetest.Expect(t, s, nil)

	if first, again := copyAll(t, s, dir, ""), copyAll(t, s, dir, ""); first != 16 || again != 0 {
		t.Errorf("copied %d records, and then %d", first, again)
	}
	storagetest.Expect(t, s, storagetest.During(epoch-100*hour, epoch-98*hour), timed, timeless)

	// The source grows, and an older backup of it takes nothing away.
	appendTo(t, dir, batchOf("agent", 2, live[14:]...))
	copyAll(t, s, dir, "")
	copyAll(t, s, backup, "")
	must(t, s.Append(batchOf("agent", 2, live[14:]...), imported))
	keepUp(t, s)
	storagetest.Expect(t, s, nil, append(live, timed, timeless)...)

	profile := storagetest.CPU(epoch, "p", pproftest.Bytes(pproftest.Random(storagetest.Seeded(1))))
	change := storagetest.Change(epoch, "u", "1", 0)
	appendTo(t, twin, batchOf("other", 1, profile, change))
	copyAll(t, s, twin, "named")
	got := storagetest.Query(t, s, &churnv1.QueryRequest{Cluster: "named"})
	if change.Cluster = "named"; len(got) != 2 || !proto.Equal(got[1], change) {
		t.Fatalf("got %v", got)
	}
	must(t, pproftest.Same(profile.GetProfile().GetPprof(), got[0].GetProfile().GetPprof()))
	if marks, err := s.Marks(t.Context(), storage.TopicChanges); err != nil || len(marks) != 1 || marks[0].Cluster != "named" {
		t.Errorf("got the marks %v, %v", marks, err)
	}
	copyAll(t, s, twin, "corrected")
	if got := storagetest.Query(t, s, &churnv1.QueryRequest{Cluster: "corrected"}); len(got) != 2 {
		t.Errorf("under another name, the copy has %v", got)
	}
}
