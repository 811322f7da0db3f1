package bolt

import (
	"time"

	"github.com/churnctl/churnctl/storage"
)

// tenure is a lease's state. It need not be stored, since one process has the file.
type tenure struct {
	holder string
	token  int64
	until  time.Time
}

// Acquire implements [storage.Leases].
func (s *Store) Acquire(name, holder string, term time.Duration) (storage.Lease, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	now := s.options.now()
	t, taken := s.leases[name]
	if !taken || t.holder != holder {
		if now.Before(t.until) {
			return storage.Lease{}, storage.ErrNotHolder
		}
		s.lastToken++
		t = tenure{holder: holder, token: s.lastToken}
	}
	t.until = now.Add(term)
	s.leases[name] = t
	return storage.Lease{Name: name, Token: t.token}, nil
}

// Release implements [storage.Leases].
func (s *Store) Release(lease storage.Lease) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.holds(lease) {
		delete(s.leases, lease.Name)
	}
	return nil
}

// Fenced implements [storage.Leases].
func (s *Store) Fenced(lease storage.Lease) storage.Blobs { return blobs{s, &lease} }

// holds reports whether a lease is still its holder's. The caller holds s.writing.
func (s *Store) holds(lease storage.Lease) bool {
	t, taken := s.leases[lease.Name]
	return taken && t.token == lease.Token
}
