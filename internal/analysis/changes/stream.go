package changes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Stream is the changes of one object that are made for the same reason. Every change is in one.
type Stream struct {
	Object *Object
	summary.Tally
	Pattern Pattern
	Role    convention.Role
	// Path is the field that defines the stream. It is empty for creations and deletions.
	Path string
	// Writers are field managers in order, with "" for one that leaves no mark.
	Writers []string
	// NotCompared counts the changes whose fields are unknown, and are taken to be like the rest.
	NotCompared int
	// Renamed says that a Recreate gives each life a fresh name.
	Renamed bool
	// Upstream holds the streams that this one may answer, by Kubernetes' way of ownership.
	Upstream []*Stream
	Fed      Fed

	// writes are those of the object that belong to the stream.
	writes []*summary.Write
	// judged says that Fed is set, or being worked out.
	judged bool
}

const (
	// onlyManagers is the path of a change in which nothing but managedFields differs.
	onlyManagers = "metadata.managedFields"
	// The part of an object that an uncompared change lies in, as far as its generation tells.
	someContent, someStatus = "spec", "status"
)

// Weighted returns the stream's changes with those that it counts for in a sample.
func (s *Stream) Weighted() int { return s.Object.weigh(s.Count) }

// InStatus reports whether the stream's field lies in the status.
func (s *Stream) InStatus() bool { return convention.IsStatus(s.Path) }

// InContent reports whether the stream changes what its object is for, or whether the object exists.
func (s *Stream) InContent() bool { return convention.IsContent(s.Path) }

// Repeats reports whether the stream would be a fault if it kept itself going.
func (s *Stream) Repeats() bool {
	return s.Role == convention.Ordinary && (s.Pattern <= Drift || s.Pattern == Uncompared)
}

// findStreams divides an object's changes. life is its part in a pattern of whole objects, or nil.
func (h *History) findStreams(o *Object, life *Stream) {
	if life != nil {
		o.Streams = append(o.Streams, life)
	}
	fields := map[string]*Stream{}
	for path, f := range o.Fields {
		fields[path] = h.fieldStream(o, path, f)
	}
	var blank []summary.Shape
	for _, shape := range slices.SortedFunc(maps.Keys(o.Writes), summary.Shape.Compare) {
		paths := shape.Paths()
		switch {
		case life != nil && (life.Pattern == Recreate || shape.Type == churnv1.Change_TYPE_ADDED):
			o.assign(shape, life)
		case shape.Type != churnv1.Change_TYPE_MODIFIED:
			o.assign(shape, o.plainStream("", shape.Writer, Once))
		case len(paths) > 0:
			o.assign(shape, leader(o, paths, fields))
		default:
			blank = append(blank, shape)
		}
	}
	for _, shape := range blank {
		s := o.likeliestFor(shape)
		if o.assign(shape, s); !shape.Compared {
			s.NotCompared += o.Writes[shape].Count
		}
	}
	for _, s := range o.Streams {
		if s.Repeats() && !s.Pattern.IsLifecycle() && h.isPassing(s) {
			s.Pattern = Once
		}
	}
}

func (h *History) fieldStream(o *Object, path string, f *summary.Field) *Stream {
	s := &Stream{Object: o, Path: path, Pattern: h.patternOf(o, path), Writers: parties(f)}
	s.Role = convention.RoleOf(o.Ref.GetGroup(), o.Kind, path, named(s.Writers))
	// Nothing that Kubernetes derives keeps changing its order, and it does not undo itself unseen.
	undone := s.Pattern == Fight && !s.InStatus() && slices.Contains(s.Writers, "")
	if s.Role == convention.Derived && (s.Pattern == Reorder || undone) {
		s.Role = convention.Ordinary
	}
	return s
}

// plainStream returns the object's stream for changes that no field defines.
func (o *Object) plainStream(path, writer string, pattern Pattern) *Stream {
	for _, s := range o.Streams {
		if s.Path == path && s.Pattern == pattern && slices.Equal(s.Writers, []string{writer}) {
			return s
		}
	}
	s := &Stream{Object: o, Path: path, Pattern: pattern, Writers: []string{writer}}
	s.Role = convention.RoleOf(o.Ref.GetGroup(), o.Kind, path, named(s.Writers))
	return s
}

func (o *Object) assign(shape summary.Shape, s *Stream) {
	if !slices.Contains(o.Streams, s) {
		o.Streams = append(o.Streams, s)
	}
	s.writes, s.Tally = append(s.writes, o.Writes[shape]), s.Plus(o.Writes[shape].Tally)
}

// claim is a field's right to define the writes that it is in. The lowest wins.
type claim int

const (
	undoing claim = iota
	// A time or a phase that moves along with new content is only part of that change.
	news
	other
	byDesign
	byDesignTime
)

func (s *Stream) claim() claim {
	switch {
	case s.Role == convention.Heartbeat || s.Role == convention.Derived && s.Pattern == Clock:
		return byDesignTime
	case s.Role != convention.Ordinary:
		return byDesign
	case s.Pattern == Fight || s.Pattern == Reorder:
		return undoing
	case s.Pattern == Progress || s.Pattern >= Drift && s.InContent():
		return news
	}
	return other
}

// leader returns the stream of the field that a write is made for. The others only ride on it.
func leader(o *Object, paths []string, fields map[string]*Stream) *Stream {
	most, onlyTimes := 0, false
	for _, path := range paths {
		if changes := o.Fields[path].Changes; changes > most {
			most, onlyTimes = changes, fields[path].claim() == byDesignTime
		}
	}
	var best *Stream
	for _, path := range paths {
		s := fields[path]
		// A field that moves in few of the writes does not define them, unless it brings news.
		if rare := 2*o.Fields[path].Changes < most; rare && s.claim() != news && !onlyTimes {
			continue
		}
		if best == nil || cmp.Or(cmp.Compare(s.claim(), best.claim()), cmp.Compare(s.Pattern, best.Pattern),
			cmp.Compare(General(path), General(best.Path)), cmp.Compare(path, best.Path)) < 0 {
			best = s
		}
	}
	return best
}

// likeliestFor returns the stream that changes with no known field belong to: the one that their writer keeps making.
func (o *Object) likeliestFor(shape summary.Shape) *Stream {
	var best *Stream
	for _, s := range o.Streams {
		sameWriter := shape.Writer == "" || slices.Contains(s.Writers, shape.Writer) || slices.Contains(s.Writers, "")
		if s.Path != "" && s.Pattern < Once && sameWriter && (best == nil || s.Count > best.Count) {
			best = s
		}
	}
	if best != nil {
		return best
	}
	if shape.Compared {
		return o.plainStream(onlyManagers, shape.Writer, Clock)
	}
	path, pattern := someContent, Once
	writesStatus := func(m *churnv1.Manager) bool { return m.GetName() == shape.Writer && m.GetSubresource() == "status" }
	editsRarely := o.LastGeneration > 0 && 2*(o.LastGeneration-o.FirstGeneration) < int64(o.Writes[shape].Count)
	if editsRarely && slices.ContainsFunc(o.Managers, writesStatus) {
		path = someStatus
	}
	if o.Writes[shape].Count >= threshold.Repeats {
		pattern = Uncompared
	}
	return o.plainStream(path, shape.Writer, pattern)
}

// isPassing reports whether a stream is a sweep's, which touches an object a few times and moves on. A loop comes back.
func (h *History) isPassing(s *Stream) bool {
	o := s.Object
	brief := o.Timed && o.Count < 2*threshold.Repeats && o.Seconds() < h.Window.Seconds()/4
	return s.Count < 2 || brief
}
