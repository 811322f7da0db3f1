package defect

import (
	"fmt"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

func (s *search) runawayCreate() (suspects []suspect) {
	for _, create := range s.requests(func(r flow.Request) bool { return r.Verb == "Create" }) {
		field := func(path ...flow.Step) []*flow.Node {
			return s.sent(flow.Subject{Kind: s.object.Kind, Field: path}, create)
		}
		for _, list := range s.listsBefore(create) {
			for _, key := range s.selectedLabels(list) {
				label := flow.Path{{Name: "labels"}, {Name: key}}
				maySet := func(n *flow.Node) bool { return setsField(n, label) || isRead(n) }
				if !slices.ContainsFunc(field(label...), maySet) {
					suspects = append(suspects, suspect{
						at:     list,
						reason: fmt.Sprintf("%s selects by the label %q, which the new objects are not given, so it never finds them.", s.quote(list.Instr), key),
						fix:    fmt.Sprintf("Give the new objects the label %q, or let %s select by one that they have.", key, s.quote(list.Instr)),
					})
				}
			}
		}
		found := s.novelties(field(flow.Step{Name: "name"}), nil, "the new object's name")
		suspects = slices.Concat(suspects, found[random], found[clock], found[disorder])
		prefix := flow.ParsePath("generateName")
		for _, n := range field(prefix...) {
			if setsField(n, prefix) {
				suspects = append(suspects, suspect{
					at: n.Point(), trail: n,
					reason: fmt.Sprintf("%s gives each object a new name, so the API server refuses no duplicate.", s.quote(n.Instr)),
					fix:    fmt.Sprintf("In place of %s, derive the name from the owner, so that a second create fails with AlreadyExists.", s.quote(n.Instr)),
				})
			}
		}
	}
	return suspects
}

// listsBefore returns the lists of the finding's kind that decide whether an object is created.
func (s *search) listsBefore(create flow.Point) (lists []flow.Point) {
	for at := range create.Outward() {
		for _, n := range s.inputs(at, flow.Guards(at.Instr.Block())...) {
			if isRead(n) && flow.RequestOf(n.Instr).Verb == "List" && kindRead(n) == s.object.Kind && !slices.Contains(lists, n.Point()) {
				lists = append(lists, n.Point())
			}
		}
	}
	return lists
}

// selectedLabels returns the keys in a list's selector, as far as the code spells them.
func (s *search) selectedLabels(list flow.Point) (keys []string) {
	args := arguments(list)
	for _, n := range s.inputs(list, args[len(args)-1]) {
		update, ok := n.Instr.(*ssa.MapUpdate)
		if !ok || flow.TypeName(update.Map.Type()) == "MatchingFields" {
			continue
		}
		for _, m := range s.inputs(n.Point(), update.Key) {
			if _, computed := m.Value.(*ssa.BinOp); computed || m.Call() != nil {
				break
			}
			if key, fixed := s.graph.Text(m.Value, m.Frame); fixed && key != "" {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
