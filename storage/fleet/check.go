package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

// maxFaults is as many as Check describes.
const maxFaults = 20

// Check decodes every record and every blob, while servers go on. It changes nothing.
func (s *Store) Check(ctx context.Context) error {
	var faults []error
	var last int64
	if err := s.db.row(ctx, `select coalesce(max(id), 0) from segments`, nil, &last); err != nil {
		return err
	}
	for after := int64(0); ; {
		list, err := rows(ctx, s.db, scanListing, `select `+listingColumns+` from segments s where id > $1 and id <= $2 order by id limit 1000`, after, last)
		if err != nil {
			return err
		}
		if list = list[:within(list, aheadBytes)]; len(list) == 0 {
			break
		}
		contents, err := s.readWhole(ctx, list)
		if err != nil {
			return err
		}
		for _, l := range list {
			err := contents[l].err
			if err == nil {
				err = contents[l].Each(checkEntry)
			}
			if after = l.id; err != nil {
				faults = append(faults, s.blame(l, err))
			}
		}
	}
	if more := len(faults) - maxFaults; more > 0 {
		faults = append(faults[:maxFaults], fmt.Errorf("and %d more segments", more))
	}
	return errors.Join(append(faults, s.checkBlobs(ctx))...)
}

func checkEntry(_ codec.Stream, e codec.Entry, table *symbols.Table) error {
	_, err := e.Decode()
	if err == nil && len(e.Profile) > 0 {
		_, err = table.Unpack(e.Profile, e.Start)
	}
	return err
}

func (s *Store) checkBlobs(ctx context.Context) error {
	all, err := rows(ctx, s.db, pgx.RowToStructByPos[struct{ Collection, Key name }], `select collection, key from blobs`)
	for i := 0; i < len(all) && err == nil; i++ {
		if _, err = s.Blob(string(all[i].Collection), string(all[i].Key)); errors.Is(err, storage.ErrNotFound) {
			err = ctx.Err()
		}
	}
	return err
}
