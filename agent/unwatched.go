package agent

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/setting"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// noteUnwatched keeps, for the heartbeat, the API groups that the watch leaves out.
func (d *daemon) noteUnwatched(forbidden, capped []string) {
	now := &churnv1.HeartbeatRequest_Watch{}
	add := func(reason, advice string, groups []string) {
		groups = slices.DeleteFunc(groups, func(group string) bool { return slices.Contains(d.withheldGroups, group) })
		if len(groups) > 0 {
			now.Unwatched = append(now.Unwatched, &churnv1.UnwatchedGroups{
				Cluster: d.cluster, Reason: reason, Groups: groups, Advice: advice,
			})
		}
	}
	grantAdvice := "Grant the watching agent list and watch on them, or name them in " + setting.Watcher.Name("--withheld-groups") + "."
	capAdvice := "Raise " + setting.Watcher.Name("--max-watches") + ", or withhold the groups that you can do without."
	add("forbidden", cmp.Or(d.forbiddenAdvice, grantAdvice), forbidden)
	add("capped", capAdvice, capped)
	if before := d.watchState.Swap(now); proto.Equal(before, now) {
		return
	}
	for _, u := range now.GetUnwatched() {
		d.logger.Warn("API groups are not watched", "groups", u.GetGroups(), "reason", u.GetReason(), "advice", u.GetAdvice())
	}
	d.beatNow()
}
