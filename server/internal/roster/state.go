package roster

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
)

// state is all that the roster knows of one cluster. Times are Unix nanoseconds.
type state struct {
	cluster string
	targets map[targetKey]*target
	agents  map[agentKey]*churnv1.Agent
	// nodes and unwatched are from the watching agent's heartbeat at watchHeard.
	nodes      []string
	unwatched  []*churnv1.UnwatchedGroups
	watchHeard int64
	images     map[containerKey][]*churnv1.ImagePeriod
	spools     map[string]*spool
}

func newState(cluster string) *state {
	return &state{
		cluster: cluster, targets: map[targetKey]*target{}, agents: map[agentKey]*churnv1.Agent{},
		images: map[containerKey][]*churnv1.ImagePeriod{}, spools: map[string]*spool{},
	}
}

func (s *state) fold(events []event) {
	for _, e := range events {
		e.apply(s)
	}
}

// storedState is the JSON in the database.
type storedState struct {
	// Lists is a ListTargetsResponse. TargetTimes has, for each of its targets, when it was heard and its status's time.
	Lists       []byte     `json:"lists"`
	TargetTimes [][2]int64 `json:"targetTimes"`
	Nodes       []string   `json:"nodes"`
	WatchHeard  int64      `json:"watchHeard"`
	// Images is a ListImagesResponse.
	Images []byte           `json:"images"`
	Spools map[string]spool `json:"spools"`
}

// encode returns nil if nothing is left of the cluster.
func (s *state) encode() ([]byte, error) {
	if len(s.targets)+len(s.agents)+len(s.images)+len(s.spools) == 0 && s.watchHeard == 0 {
		return nil, nil
	}
	stored := storedState{Nodes: s.nodes, WatchHeard: s.watchHeard, Spools: map[string]spool{}}
	lists := &churnv1.ListTargetsResponse{Agents: slices.Collect(maps.Values(s.agents)), UnwatchedGroups: s.unwatched}
	for _, t := range s.targets {
		lists.Targets, stored.TargetTimes = append(lists.Targets, t.state), append(stored.TargetTimes, [2]int64{t.heard, t.statusAt})
	}
	for id, known := range s.spools {
		stored.Spools[id] = *known
	}
	var listsErr, imagesErr error
	stored.Lists, listsErr = proto.Marshal(lists)
	stored.Images, imagesErr = proto.Marshal(&churnv1.ListImagesResponse{Periods: slices.Concat(slices.Collect(maps.Values(s.images))...)})
	if err := errors.Join(listsErr, imagesErr); err != nil {
		return nil, err
	}
	return json.Marshal(stored)
}

func decode(cluster string, value []byte) (*state, error) {
	s := newState(cluster)
	if value == nil {
		return s, nil
	}
	var stored storedState
	var lists churnv1.ListTargetsResponse
	var images churnv1.ListImagesResponse
	err := json.Unmarshal(value, &stored)
	err = errors.Join(err, proto.Unmarshal(stored.Lists, &lists), proto.Unmarshal(stored.Images, &images))
	if err != nil || len(lists.GetTargets()) != len(stored.TargetTimes) {
		return nil, blob.Damaged(collection, blob.ClusterKey(cluster))
	}
	s.nodes, s.unwatched, s.watchHeard = stored.Nodes, lists.GetUnwatchedGroups(), stored.WatchHeard
	for i, t := range lists.GetTargets() {
		s.targets[keyOfTarget(t.GetTarget())] = &target{t, stored.TargetTimes[i][0], stored.TargetTimes[i][1]}
	}
	for _, a := range lists.GetAgents() {
		s.agents[keyOfAgent(a)] = a
	}
	for _, p := range images.GetPeriods() {
		s.images[keyOfPeriod(p)] = append(s.images[keyOfPeriod(p)], p)
	}
	for id, known := range stored.Spools {
		s.spools[id] = &known
	}
	return s, nil
}
