package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
)

// Fleet is the store that replicas share. Its drivers are linked only into a
// program that passes a [Connector].
type Fleet interface {
	storage.Store
	prometheus.Collector
	// Check verifies all that is stored.
	Check(context.Context) error
	// CopyPart and CopyPositions take in a bbolt database. Both can be repeated.
	CopyPart(ctx context.Context, from *bolt.Export, part bolt.Part, unnamed string) (records int, err error)
	CopyPositions(context.Context, []bolt.Position) error
}

// FleetOptions say where a fleet's store is, and what this process does for it.
type FleetOptions struct {
	Bucket, Database string
	Retention        time.Duration
	Logger           *slog.Logger
	// NoUpkeep leaves compaction and retention to the servers.
	NoUpkeep bool
	// MustExist refuses a store that would have to be created or migrated.
	MustExist bool
}

// Connector opens a fleet's store.
type Connector func(context.Context, FleetOptions) (Fleet, error)

// fleetFlags name a fleet's store.
type fleetFlags struct {
	Bucket, Database string
	connect          Connector
}

func (f *fleetFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.Bucket, "bucket", "", "`s3://NAME/PREFIX` for a fleet's records, reached as the AWS_* variables say")
	flags.StringVar(&f.Database, "database", "", "`postgres://` URL for the rest of a fleet's data; the password may be in PGPASSWORD")
}

func (f fleetFlags) given() bool { return f.Bucket != "" || f.Database != "" }

func (f fleetFlags) check() error {
	if f.Bucket == "" || f.Database == "" {
		return errors.New("a fleet's store needs both --bucket s3://NAME/PREFIX and --database postgres://HOST/NAME")
	}
	return nil
}

// visit opens the store for a command that does not serve.
func (f fleetFlags) visit(ctx context.Context, mustExist bool) (Fleet, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	return f.connect(ctx, FleetOptions{Bucket: f.Bucket, Database: f.Database, NoUpkeep: true, MustExist: mustExist})
}

// checkFleet refuses the settings that need a disk.
func (o config) checkFleet() error {
	hasCertificate := o.CertFile != "" || o.TLSSecret.Given()
	admitsCallers := o.TokenFile != "" || o.ClientCAFile != "" || o.Kubernetes != nil
	switch {
	case o.DataDir != "":
		return errors.New("--bucket and --database take the place of --data: pass one kind, and move a folder's data with churn-server copy")
	case o.RetentionBytes != 0:
		return errors.New("--retention-size caps a file, and a fleet's store has none: drop it, and set --retention")
	case !o.Insecure && !hasCertificate:
		return errors.New("replicas have no folder for a generated certificate: pass --tls-cert-file and --tls-key-file, or --tls-secret")
	case !o.Insecure && !admitsCallers:
		return errors.New("replicas have no folder for generated tokens: pass --tokens-file, --client-ca-file or --kubernetes")
	}
	return nil
}
