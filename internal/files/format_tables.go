package files

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/kinds"
	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	"github.com/churnctl/churnctl/internal/files/internal/table"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var tableFormat = &format{line: func(l plaintext.Line) bool { return table.Recognizes(l.Text) }, read: readTables, private: true}

// longLife is the age past which an object's end is a rollout's or a person's doing, and no turn of a loop.
const longLife = 10 * time.Minute

// latestRow is an object's latest row.
type latestRow struct {
	table *table.Table
	row   table.Row
	life  int
}

// readTables turns the rows of a name that comes again into changes, whose fields are the columns.
func readTables(j *job) error {
	tables, err := table.Parse(j.in)
	if err != nil {
		return err
	}
	seen := map[objectKey]latestRow{}
	for _, t := range tables {
		if t.OfEvents() {
			if err := j.emitEvents(t); err != nil {
				return err
			}
			continue
		}
		for _, row := range t.Rows {
			ref := refOfRow(t, row)
			key := objectKey{t.Resource, ref.GetKind(), ref.GetNamespace(), ref.GetName()}
			next := latestRow{table: t, row: row}
			if last, again := seen[key]; again && last.table.Cluster == t.Cluster && slices.Equal(last.table.Columns, t.Columns) {
				next.life = j.inferFromRows(ref, last, next)
			}
			seen[key] = next
		}
	}
	if !j.used && len(j.formats) == 1 {
		j.note(forPeople.reason, forPeople.advice)
	}
	return nil
}

// inferFromRows returns which life of its name the next row belongs to.
func (j *job) inferFromRows(ref *churnv1.ObjectRef, last, next latestRow) (life int) {
	change, err := j.compare(asObject(cells(last.row), ref), asObject(cells(next.row), ref))
	if err != nil {
		return last.life
	}
	was, _ := table.Age(last.row["AGE"])
	is, _ := table.Age(next.row["AGE"])
	revived := last.row["STATUS"] == "Terminating" && next.row["STATUS"] == "Pending" || last.row["EVENT"] == "DELETED"
	switch life = last.life; {
	case (is < was || revived) && was < longLife:
		change.Type, change.Fields = churnv1.Change_TYPE_ADDED, nil
		life++
	case next.row["EVENT"] == "DELETED":
		change.Type, change.Fields = churnv1.Change_TYPE_DELETED, nil
	case len(change.GetFields()) > 0:
	case last.table != next.table:
		return life // A list that is printed again shows no change.
	default:
		change.Detail = churnv1.Change_DETAIL_UNSPECIFIED
	}
	// A table has no UIDs, and only these tell one life from the next.
	change.Object, ref.Uid = ref, "life-"+strconv.Itoa(life)
	j.infer(change)
	return life
}

// ago is the part of a cell such as "3 (5s ago)" that moves with the clock.
var ago = regexp.MustCompile(` \(\w+ ago\)$`)

// cells returns the columns that say something of the object's state. They count as its status,
// so that a pod that goes between Running and Error is not taken for a fight over its spec.
func cells(row table.Row) map[string]any {
	fields := map[string]any{}
	for column, cell := range row {
		if _, isAge := table.Age(cell); !isAge && !slices.Contains([]string{"NAME", "NAMESPACE", "EVENT"}, column) {
			fields[column] = ago.ReplaceAllString(cell, "")
		}
	}
	return map[string]any{"status": fields}
}

// refOfRow leaves out the kind unless the row, the command or the columns name one of Kubernetes' own.
func refOfRow(t *table.Table, row table.Row) *churnv1.ObjectRef {
	ref := &churnv1.ObjectRef{Namespace: own(cmp.Or(row["NAMESPACE"], t.Namespace)), Name: own(row["NAME"])}
	resource := t.Resource
	if prefix, name, ok := strings.Cut(ref.GetName(), "/"); ok {
		resource, ref.Name = prefix, name
	} else if known := resourceOfColumns(t.Columns); known != "" {
		resource = known
	}
	ref.Kind = kinds.Named(resource)
	return ref
}

// resourceOfColumns knows the tables that kubectl prints for Kubernetes' own workloads.
func resourceOfColumns(columns []string) string {
	header := strings.Join(columns, " ")
	for resource, signature := range map[string]string{
		"pods":        "NAME READY STATUS RESTARTS",
		"deployments": "NAME READY UP-TO-DATE AVAILABLE",
		"replicasets": "NAME DESIRED CURRENT READY AGE",
		"daemonsets":  "NAME DESIRED CURRENT READY UP-TO-DATE",
	} {
		if strings.Contains(header, signature) {
			return resource
		}
	}
	return ""
}

// recurred is how kubectl says that an Event has a count.
var recurred = regexp.MustCompile(`\(x(\d{1,9}) over `)

// emitEvents makes an Event of each distinct row. Where the table gives no count, the rows are counted.
func (j *job) emitEvents(t *table.Table) error {
	type event struct{ namespace, object, reason, message string }
	rows, counts := map[event]int{}, map[event]int{}
	var order []event
	for _, row := range t.Rows {
		e := event{cmp.Or(row["NAMESPACE"], t.Namespace), cmp.Or(row["OBJECT"], t.Name, unnamed), row["REASON"], row["MESSAGE"]}
		if rows[e]++; rows[e] == 1 {
			order = append(order, e)
		}
		count := row["COUNT"]
		if m := recurred.FindStringSubmatch(row["AGE"] + row["LAST SEEN"]); m != nil {
			count = m[1]
		}
		n, _ := strconv.Atoi(count) // Most tables have none.
		counts[e] = max(counts[e], rows[e], n)
	}
	for _, e := range order {
		about := refOfRow(t, table.Row{"NAME": e.object, "NAMESPACE": e.namespace})
		j.events++
		data, _ := json.Marshal(map[string]any{ // Strings and numbers always encode.
			"apiVersion": "v1", "kind": "Event", "reason": e.reason, "message": e.message, "count": counts[e],
			"metadata":       map[string]string{"namespace": e.namespace, "name": about.GetName() + "." + strconv.Itoa(j.events)},
			"involvedObject": map[string]string{"kind": about.GetKind(), "namespace": e.namespace, "name": about.GetName()},
		})
		snapshot, err := objdiff.Snapshot(j.redactor, string(data), nil)
		if err != nil {
			return errNotJSON
		}
		if err := j.emit(&churnv1.Record{Signal: &churnv1.Record_Object{Object: snapshot}}); err != nil {
			return err
		}
	}
	return nil
}
