package bolt

import (
	"testing"

	"github.com/churnctl/churnctl/storage/storagetest"
)

func TestStacksAreStoredOnceAWorkload(t *testing.T) {
	p := storagetest.WideProfile(1, 2000, 30)
	f := newFixture(t, Options{})
	used := func() int64 {
		st, err := f.Stats()
		must(t, err)
		return st.UsedBytes
	}
	f.add(cpu(epoch, "first", p))
	first := used()
	f.reopen()
	f.add(cpu(epoch, "second", p))
	if again := used() - first; again > first/4 {
		t.Fatalf("a profile took %d bytes, and %d more from another pod", first, again)
	}
}
