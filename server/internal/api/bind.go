package api

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

// maxClusterBytes is the length of a DNS name, and lets a cluster's name be part of a key.
const maxClusterBytes = 253

// CheckClusterName refuses a name that is too long.
func CheckClusterName(name string) error {
	if len(name) > maxClusterBytes {
		return fmt.Errorf("a cluster's name may have %d bytes: shorten --cluster-name", maxClusterBytes)
	}
	return nil
}

// BoundSender returns the name under which a sender is stored if its credential names its cluster.
func BoundSender(sender, cluster string) string { return sender + "@" + url.QueryEscape(cluster) }

// bind refuses a writer the clusters that are not its own. It fills in the
// names that are empty, if the credential names one cluster.
func bind(scope *auth.Scope, names []*string, imported bool) error {
	for _, name := range names {
		if err := CheckClusterName(*name); err != nil {
			return status.Error(codes.FailedPrecondition, err.Error())
		}
	}
	if own := scope.NamedClusters(); len(own) == 1 && !scope.All() {
		for _, name := range names {
			*name = cmp.Or(*name, own[0])
		}
	}
	// Files that don't tell their cluster say nothing of the server's either.
	if named := slices.IndexFunc(names, func(name *string) bool { return *name != "" }); named >= 0 {
		scope.Claim(*names[named])
	} else if len(names) > 0 && !imported {
		scope.Claim("")
	}
	for _, name := range names {
		if err := scope.RequireAll(*name); err != nil {
			return err
		}
	}
	return nil
}

func bindBatch(scope *auth.Scope, batch *churnv1.IngestRequest) error {
	var names []*string
	if batch.GetAgent() != nil {
		names = append(names, &batch.Agent.Cluster)
	}
	for _, r := range batch.GetRecords() {
		names = append(names, &r.Cluster)
	}
	if err := bind(scope, names, batch.GetImported()); err != nil || batch.GetSender() == "" {
		return err
	}
	// A high sequence number under the name of another cluster's sender would have that one's batches dropped as resends.
	var cluster string
	if len(names) > 0 {
		cluster = *names[0]
	}
	unambiguous := scope.HoldsByDefault(cluster) && !strings.Contains(batch.GetSender(), "@")
	if !unambiguous && !scope.All() {
		batch.Sender = BoundSender(batch.GetSender(), cluster)
	}
	return scope.Err()
}

func bindHeartbeat(scope *auth.Scope, beat *churnv1.HeartbeatRequest) error {
	if err := bind(scope, []*string{&beat.Agent.Cluster}, false); err != nil {
		return err
	}
	for _, groups := range beat.GetWatch().GetUnwatched() {
		groups.Cluster = beat.GetAgent().GetCluster()
	}
	return nil
}
