package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/report/text"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type silenceOptions struct {
	flags  *source.Flags
	output format
	length string
	reason string
	remove bool
}

func newSilence(a *app) *cobra.Command {
	o := &silenceOptions{}
	cmd := &cobra.Command{
		Use:   "silence [FINGERPRINT]",
		Short: "Stop an incident's alerts for a while, or list the silences",
		Long: `Stop an incident's alerts until the silence expires. The incident is still recorded.
Without a fingerprint, list the silences in force.`,
		Example: `  churnctl silence 3f9a1c --for 7d --reason "fixed upstream, waiting for the release"
  churnctl silence 3f9a1c --remove
  churnctl silence`,
		Args:              wantArgs(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			setting := cmd.Flags().Changed("for") || cmd.Flags().Changed("reason")
			switch {
			case len(args) == 0 && (setting || o.remove), len(args) == 1 && args[0] == "":
				return errors.New("name the incident by its fingerprint, which `churnctl incidents` lists")
			case setting && o.remove:
				return errors.New("--for and --reason do not apply to --remove: drop them")
			}
			return o.run(cmd.Context(), a, args)
		},
	}
	cmd.Flags().StringVar(&o.length, "for", "24h", "how long the silence lasts: a `duration` such as 2h or 7d")
	cmd.Flags().StringVar(&o.reason, "reason", "", "why, for whoever wonders later")
	cmd.Flags().BoolVar(&o.remove, "remove", false, "end the silence now")
	o.output.addFlag(cmd)
	o.flags = a.addSourceFlags(cmd, string(source.Scope), string(source.Live), "since", "until", "incident")
	return cmd
}

func (o *silenceOptions) run(ctx context.Context, a *app, args []string) error {
	length, err := model.ParseDuration(o.length)
	if err != nil || length == 0 {
		return fmt.Errorf("--for %q is not a duration: pass one such as 2h or 7d", o.length)
	}
	conn, err := o.flags.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	incidents, cluster := churnv1.NewIncidentServiceClient(conn), o.flags.ClusterName()

	list := silenceList{Schema: "churnctl.silences.v1"}
	none := "No silences."
	switch {
	case len(args) == 0:
		reply, err := incidents.ListSilences(ctx, &churnv1.ListSilencesRequest{Cluster: cluster})
		if err != nil {
			return err
		}
		for _, s := range reply.GetSilences() {
			list.Silences = append(list.Silences, silenceOf(s))
		}
	case o.remove:
		if _, err := incidents.Unsilence(ctx, &churnv1.UnsilenceRequest{Fingerprint: args[0], Cluster: cluster}); err != nil {
			return err
		}
		none = args[0] + " is no longer silenced."
	default:
		reply, err := incidents.Silence(ctx, &churnv1.SilenceRequest{
			Fingerprint: args[0], Cluster: cluster, DurationNano: int64(length), Reason: o.reason,
		})
		if err != nil {
			return err
		}
		list.Silences = append(list.Silences, silenceOf(reply.GetSilence()))
	}

	switch {
	case o.output == formatJSON:
		return writeJSON(a.stdout, &list)
	case len(list.Silences) == 0:
		a.notice(none)
		return nil
	}
	var rows [][]string
	for _, s := range list.Silences {
		rows = append(rows, []string{s.Fingerprint, timeCell(s.Expires), cell(s.Author), cell(s.Reason)})
	}
	return text.Table(a.stdout, []string{"FINGERPRINT", "SILENCED-UNTIL", "BY", "REASON"}, rows, a.textOptions())
}

type silenceList struct {
	Schema   string    `json:"schema"`
	Silences []silence `json:"silences"`
}

type silence struct {
	Fingerprint string    `json:"fingerprint"`
	Expires     time.Time `json:"expires"`
	Author      string    `json:"author"`
	Reason      string    `json:"reason"`
}

func silenceOf(s *churnv1.Silence) silence {
	return silence{s.GetFingerprint(), utc(s.GetExpiresUnixNano()), s.GetAuthor(), s.GetReason()}
}
