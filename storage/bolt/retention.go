package bolt

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/churnctl/churnctl/storage"
)

const (
	minMaxBytes     = 1 << 20
	sweepInterval   = time.Minute
	releaseInterval = 2 * time.Second
)

// partitionAge and partitionBytes size a partition, so that dropping one takes a small part of the history.
func (o *Options) partitionAge() time.Duration {
	if o.MaxAge == 0 {
		return 24 * time.Hour
	}
	return min(o.MaxAge/4, 24*time.Hour)
}

func (o *Options) partitionBytes() int64 {
	if o.MaxBytes == 0 {
		return 256 << 20
	}
	return min(o.MaxBytes/16, 256<<20)
}

// usableBytes leaves room for the copies of pages that a commit makes.
func (o *Options) usableBytes() int64 { return o.MaxBytes - o.MaxBytes/8 }

// reserveBytes is kept from every write but a drop, which needs a few pages before it frees any.
const reserveBytes = 64 << 10

// checkWrite refuses a write for which most of the history would have to go.
func (o *Options) checkWrite(what string, bytes int64) error {
	if o.MaxBytes > 0 && bytes > o.MaxBytes/2 {
		return fmt.Errorf("%w: %s takes %d bytes, over half of the size limit; raise the limit", storage.ErrInvalid, what, bytes)
	}
	return nil
}

// write commits fn, and makes room for it under the cap. fn may run more than once.
func (s *Store) write(fn func(*bbolt.Tx) error) error {
	if err := s.retain(); err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		if s.options.MaxBytes > 0 {
			s.db.MaxSize = int(s.options.MaxBytes - reserveBytes)
		}
		err := s.update(fn)
		if err == nil {
			return nil
		}
		s.ingester = ingester{}
		if !errors.Is(err, bolterrors.ErrMaxSizeReached) {
			return err
		}
		// At first, readers may be all that keeps free pages from being used.
		if attempt > 0 {
			if dropped, err := s.drop(true); err != nil {
				return err
			} else if !dropped {
				return fmt.Errorf("%w: %s is at its limit of %d bytes with no records left to drop; raise the limit", storage.ErrFull, s.path, s.options.MaxBytes)
			}
		}
		s.endBackups(errors.New("the database reached its size limit meanwhile; read the backup faster, or raise the limit"))
		s.reading.Lock()
		s.reading.Unlock() //nolint:staticcheck // This waits for the readers.
	}
}

// retain drops partitions until both limits hold.
func (s *Store) retain() error {
	for s.options.MaxAge > 0 || s.options.MaxBytes > 0 {
		used, err := s.usedBytes()
		if err != nil {
			return err
		}
		if dropped, err := s.drop(s.options.MaxBytes > 0 && used > s.options.usableBytes()); !dropped || err != nil {
			return err
		}
	}
	return nil
}

// drop removes one partition that has expired or else, if room is needed, the oldest.
func (s *Store) drop(needRoom bool) (bool, error) {
	var list []*partition
	if err := s.view(func(tx *bbolt.Tx) (err error) { list, err = partitions(tx); return err }); err != nil {
		return false, err
	}
	cutoff := s.options.now().UnixNano() - int64(s.options.MaxAge)
	i := slices.IndexFunc(list, func(p *partition) bool { return s.options.MaxAge > 0 && p.kept.End < cutoff })
	reason := "age"
	if i < 0 {
		if !needRoom || len(list) == 0 {
			return false, nil
		}
		reason = "size"
		i = 0
		for j, p := range list {
			if p.kept.End < list[i].kept.End {
				i = j
			}
		}
	}
	p := list[i]
	// A file that is over a lowered limit must be free to grow for the drop.
	if s.db.MaxSize > 0 {
		s.db.MaxSize = int(s.options.MaxBytes)
	}
	err := s.update(func(tx *bbolt.Tx) error {
		if reason == "size" && !p.imported() {
			if err := openBucket(tx, metaBucket).putInts([]byte(evictedKey), p.kept.End); err != nil {
				return err
			}
		}
		return p.drop(tx)
	})
	if err != nil {
		return false, fmt.Errorf("drop old records: %w", err)
	}
	s.ingester.changes.forget(p.times)
	// This waits for the drop's commit, which frees the pages that it needs. If it fails, the next drop makes up for it.
	if err := s.update(dropOrphans); err != nil {
		s.options.Logger.Warn("cannot drop old summaries", "error", err)
	}
	s.options.Logger.Info("dropped a partition", "limit", reason, "until", time.Unix(0, p.kept.End).UTC(), "imported", p.imported(), "bytes", p.bytes)
	return true, nil
}

// sweep lets records expire while nothing is written, and keeps the process small.
func (s *Store) sweep(stop <-chan struct{}) {
	ticker, release := time.NewTicker(sweepInterval), time.NewTicker(releaseInterval)
	defer ticker.Stop()
	defer release.Stop()
	for {
		select {
		case <-stop:
			return
		case <-release.C:
			if err := s.releasePages(); err != nil {
				s.options.Logger.Debug("cannot release the file's pages", "error", err)
			}
			continue
		case <-ticker.C:
		}
		s.writing.Lock()
		err := s.retain()
		s.writing.Unlock()
		if err != nil {
			s.options.Logger.Error("retention failed", "error", err)
		}
	}
}
