package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	segmentSuffix = ".spool"
	damagedSuffix = ".damaged"
	// runningName is an empty file that only a process that was killed leaves behind.
	runningName = "running"
	// idSuffix ends the name of an empty file, which starts with the spool's ID.
	idSuffix = ".id"
	// Space comes back a segment at a time.
	maxSegmentBytes = 4 << 20
)

// disk is the folder of segment files. Only a file that this process created is written.
type disk struct {
	dir          string
	lock         *os.File
	segmentBytes int64
	// number is the highest in any file's name.
	number uint64
	// The segment being written, and its file.
	active *segment
	file   *os.File
	// queued is the size of the segments, and setAside that of the damaged files.
	queued, setAside int64
	failure          error
	// killed is when the last process last wrote, if it never closed the spool.
	killed time.Time
}

type segment struct {
	path    string
	size    int64
	batches int
	damaged bool
}

func openDisk(dir string, limit int64, lost func(Loss)) (*disk, []*run, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, nil, err
	}
	d := &disk{dir: dir, lock: lock, segmentBytes: min(limit/8, maxSegmentBytes)}
	d.killed = lastSignOfLife(dir)
	queue, err := d.load(lost)
	if err != nil {
		_ = lock.Close()
		return nil, nil, err
	}
	_ = os.WriteFile(filepath.Join(dir, runningName), nil, 0o600) // A full disk is no reason to stop.
	return d, queue, nil
}

// identify returns the folder's ID, and gives it the fresh one if it has none.
func (d *disk) identify(fresh string) string {
	if names, _ := fs.Glob(os.DirFS(d.dir), "*"+idSuffix); len(names) > 0 {
		return strings.ToValidUTF8(strings.TrimSuffix(names[0], idSuffix), "?")
	}
	// At worst, the server takes a restart for a replacement.
	_ = os.WriteFile(filepath.Join(d.dir, fresh+idSuffix), nil, 0o600)
	return fresh
}

// lastSignOfLife returns the zero time unless the folder's last user was killed.
func lastSignOfLife(dir string) (last time.Time) {
	if _, err := os.Stat(filepath.Join(dir, runningName)); err != nil {
		return last
	}
	// A delivered segment is gone, and its removal shows in the folder's own time.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(filepath.Join(dir, path)); err == nil && info.ModTime().After(last) && filepath.Ext(path) != idSuffix {
			last = info.ModTime()
		}
		return nil
	})
	return last
}

// load reads every file before it touches any, since a newer one stops it.
func (d *disk) load(lost func(Loss)) (queue []*run, err error) {
	files, err := os.ReadDir(d.dir)
	if err != nil {
		return nil, err
	}
	var segments []*segment
	var losses []Loss
	for _, file := range files {
		stem, suffix, _ := strings.Cut(file.Name(), segmentSuffix)
		number, err := strconv.ParseUint(stem, 10, 63)
		info, statErr := file.Info()
		if err != nil || statErr != nil || stem == file.Name() {
			continue
		}
		d.number = max(d.number, number)
		if suffix != "" {
			d.setAside += info.Size()
			continue
		}
		seg := &segment{path: filepath.Join(d.dir, file.Name()), size: info.Size()}
		c, err := seg.scan()
		if errors.Is(err, errNewerFormat) {
			return nil, fmt.Errorf("%s: %w; run the newer agent, or move the folder away", file.Name(), err)
		} else if err != nil {
			c.damage = err.Error()
		}
		written := Batch{First: info.ModTime().UnixNano(), Last: info.ModTime().UnixNano()}
		if c.run.batches > 0 {
			written.First = min(written.First, c.run.Last)
			c.run.segment, seg.batches, queue = seg, c.run.batches, append(queue, &c.run)
		}
		if seg.damaged = c.damage != ""; seg.damaged {
			losses = append(losses, Loss{written, c.damage, seg.path + damagedSuffix})
		} else if c.cut {
			losses = append(losses, Loss{Batch: written, Reason: "the agent stopped while it wrote them"})
		}
		segments = append(segments, seg)
	}
	for _, seg := range segments {
		d.queued += seg.size
		d.retire(seg)
	}
	for _, loss := range losses {
		lost(loss)
	}
	return queue, nil
}

func (s *segment) scan() (contents, error) {
	f, err := os.Open(s.path)
	if err != nil {
		return contents{}, err
	}
	defer f.Close()
	return scan(f, s.size)
}

// write stores a batch, and returns where its frame is. free is the room that it would leave.
func (d *disk) write(b Batch, free int64) (_ *segment, offset int64, err error) {
	defer func() { d.failure = err }()
	if free < d.setAside {
		return nil, 0, fmt.Errorf("damaged files fill it: delete %s", filepath.Join(d.dir, "*"+damagedSuffix))
	}
	var data []byte
	if d.active == nil {
		d.number++
		seg := &segment{path: filepath.Join(d.dir, fmt.Sprintf("%020d%s", d.number, segmentSuffix))}
		if d.file, err = os.OpenFile(seg.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return nil, 0, err
		}
		_ = d.lock.Sync() // It makes the name durable, on systems that can.
		d.active, data = seg, appendHeader(nil, b.Sender)
	}
	seg := d.active
	offset, data = seg.size+int64(len(data)), appendFrame(data, b)
	if _, err = d.file.Write(data); err == nil {
		err = d.file.Sync()
	}
	if err != nil {
		_ = d.file.Truncate(seg.size) // At worst, the next Open finds the file cut.
		d.seal()
		return nil, 0, err
	}
	seg.size, d.queued = seg.size+int64(len(data)), d.queued+int64(len(data))
	seg.batches++
	if seg.size >= d.segmentBytes {
		d.seal()
	}
	return seg, offset, nil
}

// seal ends the writing of the active segment.
func (d *disk) seal() {
	if seg := d.active; seg != nil {
		_ = d.file.Close() // Every write was synced.
		d.active, d.file = nil, nil
		d.retire(seg)
	}
}

// release notes that some of a segment's batches have left the queue.
func (d *disk) release(seg *segment, batches int) {
	seg.batches -= batches
	if seg != d.active {
		d.retire(seg)
	} else if seg.batches == 0 || seg.damaged {
		d.seal()
	}
}

// retire removes a segment that has nothing left to send. A file that resists
// is sent again after a restart, which does no harm.
func (d *disk) retire(seg *segment) {
	if seg.batches > 0 {
		return
	}
	d.queued -= seg.size
	if !seg.damaged {
		_ = os.Remove(seg.path)
	} else if os.Rename(seg.path, seg.path+damagedSuffix) == nil {
		d.setAside += seg.size
	}
}

func (d *disk) close() error {
	d.seal()
	_ = os.Remove(filepath.Join(d.dir, runningName))
	return d.lock.Close()
}
