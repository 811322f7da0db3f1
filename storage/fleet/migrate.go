package fleet

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
)

const (
	// A released migration is never edited: a change is a new file.
	migrationFiles = "migrations/*.sql"
	selectVersion  = `select coalesce(max(version), 0) from migrations`
)

//go:embed migrations
var migrations embed.FS

// migrate applies, in the order of their names, the files that the database has yet to see.
func (db *database) migrate(ctx context.Context, files fs.FS) error {
	names, err := fs.Glob(files, migrationFiles)
	if err != nil {
		return err
	}
	var version int
	err = db.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		// Replicas start at the same time.
		_, err := tx.Exec(ctx, `select pg_advisory_xact_lock(hashtext('churnctl migrations'));
			create table if not exists migrations (version integer primary key, applied timestamptz not null default now())`)
		if err == nil {
			err = tx.QueryRow(ctx, selectVersion).Scan(&version)
		}
		for ; err == nil && version < len(names); version++ {
			var script []byte
			if script, err = fs.ReadFile(files, names[version]); err == nil {
				_, err = tx.Exec(ctx, fmt.Sprintf("%s; insert into migrations values (%d)", script, version+1))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return checkVersion(version, len(names))
}

// requireCurrent changes nothing.
func (db *database) requireCurrent(ctx context.Context) error {
	var exists bool
	if err := db.row(ctx, `select to_regclass('migrations') is not null`, nil, &exists); err != nil {
		return err
	}
	if !exists {
		return errors.New("the database holds no fleet's store: pass the --database that the replicas have")
	}
	var version int
	names, err := fs.Glob(migrations, migrationFiles)
	if err := cmp.Or(err, db.row(ctx, selectVersion, nil, &version)); err != nil {
		return err
	}
	return checkVersion(version, len(names))
}

func checkVersion(version, known int) error {
	switch {
	case version > known:
		return fmt.Errorf("the database has a newer format: it has version %d and this release reads %d; upgrade churn-server", version, known)
	case version < known:
		return fmt.Errorf("the database has version %d and this release reads %d: use the replicas' release, or upgrade them first", version, known)
	}
	return nil
}
