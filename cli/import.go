package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/client"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type importOptions struct {
	flags  *source.Flags
	output format
}

func newImport(a *app) *cobra.Command {
	o := &importOptions{}
	cmd := &cobra.Command{
		Use:   "import PATH...",
		Short: "Load files or a bundle into a server",
		Long: `Load files, folders, archives or bundles into a server. They keep their own times,
and their retention counts from today. Importing the same data again stores it
once, so an import that failed can simply be repeated.`,
		Example: `  churnctl import capture.churn --server churn.example.com:7443

  # Into a server of your own, started with --insecure
  churnctl import ./attachments/ --server localhost:7443 --insecure`,
		Args:              wantArgs(1, -1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	o.output.addFlag(cmd)
	o.flags = a.addSourceFlags(cmd, string(source.Live), "since", "until", "incident")
	cmd.Flag("cluster-name").Usage = "file the records under this cluster's `name` (default: their own)"
	return cmd
}

type importResult struct {
	Schema  string `json:"schema"`
	Records int    `json:"records"`
	// Since and Until are whole seconds that enclose the records.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

func (o *importOptions) run(ctx context.Context, a *app, args []string) error {
	src, err := o.flags.Files(args)
	if err != nil {
		return err
	}
	conn, err := o.flags.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	// All is read first: the upload is named after its content, and a bad file leaves nothing half loaded.
	spool, err := os.CreateTemp("", "churnctl-import-")
	if err != nil {
		return fmt.Errorf("an import needs a temporary file: %w; set TMPDIR to a folder that you may write to", err)
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	result, sender, err := o.stage(ctx, a, src, spool)
	if err != nil {
		return err
	}
	if err := upload(client.NewUploader(ctx, conn, sender, true), io.NewSectionReader(spool, 0, math.MaxInt64)); err != nil {
		return err
	}

	if o.output == formatJSON {
		return writeJSON(a.stdout, &result)
	}
	next := append([]string{"analyze"}, o.flags.ServerWords()...)
	if result.Since.IsZero() {
		next = append(next, "--since", "1h")
	} else {
		next = append(next, "--since", timeCell(result.Since), "--until", timeCell(result.Until))
	}
	_, err = fmt.Fprintf(a.stdout, "The server has all %d records.\nNext: %s\n", result.Records, a.command(next...))
	return err
}

// stage writes the records to spool, and names a sender after them, so that the server knows a repeat.
func (o *importOptions) stage(ctx context.Context, a *app, src *source.Source, spool io.Writer) (result importResult, sender string, err error) {
	result.Schema = "churnctl.import.v1"
	content := sha256.New()
	encoding := protodelim.MarshalOptions{MarshalOptions: proto.MarshalOptions{Deterministic: true}}
	err = src.Read(ctx, func(r *churnv1.Record) error {
		if r.GetSubject() != nil {
			return nil // One capture's question must not narrow everybody's reports.
		}
		r.Cluster = cmp.Or(o.flags.ClusterName(), r.GetCluster())
		result.count(r)
		w := io.MultiWriter(spool, content)
		if gap := r.GetGap(); gap.GetStage() == churnv1.Gap_STAGE_READ {
			a.notice(gap.GetReason())
			w = spool // it names a path, and a copy of the files elsewhere is the same import
		}
		_, err := encoding.MarshalTo(w, r)
		return err
	})
	return result, fmt.Sprintf("import-%.16x", content.Sum(nil)), err
}

func (r *importResult) count(record *churnv1.Record) {
	r.Records++
	at := utc(record.GetTimeUnixNano()).Truncate(time.Second)
	if at.IsZero() {
		return
	}
	if r.Since.IsZero() || at.Before(r.Since) {
		r.Since = at
	}
	if !at.Before(r.Until) {
		r.Until = at.Add(time.Second)
	}
}

func upload(uploader *client.Uploader, spool io.Reader) error {
	records := bufio.NewReader(spool)
	for {
		r := &churnv1.Record{}
		err := protodelim.UnmarshalOptions{MaxSize: -1}.UnmarshalFrom(records, r)
		if err != nil && !errors.Is(err, io.EOF) {
			return errors.Join(err, uploader.Close())
		}
		// Close repeats an error of Add.
		if err != nil || uploader.Add(r) != nil {
			return uploader.Close()
		}
	}
}
