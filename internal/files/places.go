package files

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/churnctl/churnctl/internal/files/internal/walk"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// place names a container, as far as a path or a line's prefix does.
type place struct{ namespace, pod, container string }

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.namespace, q.namespace), cmp.Compare(p.pod, q.pod), cmp.Compare(p.container, q.container))
}

const (
	// Kubernetes generates names from these letters.
	generated = `[bcdfghjklmnpqrstvwxz2456789]`
	label     = `[a-z0-9][a-z0-9.-]*`
)

var (
	deploymentPod = regexp.MustCompile(`^(` + label + `)-` + generated + `{6,10}-` + generated + `{5}$`)
	generatedPod  = regexp.MustCompile(`^` + label + `-` + generated + `{5}$`)
	objectName    = regexp.MustCompile(`^` + label + `$`)

	// layouts are the trees of must-gather, the kubelet (twice) and kubectl cluster-info dump.
	layouts = []*regexp.Regexp{
		regexp.MustCompile(`/namespaces/(?P<namespace>[^/]+)/pods/(?P<pod>[^/]+)/(?P<container>[^/]+)/(?:[^/]+/)?logs/(?:rotated/)?[^/]+$`),
		regexp.MustCompile(`/(?P<namespace>[a-z0-9-]+)_(?P<pod>` + label + `)_[0-9a-f-]{32,36}/(?P<container>[a-z0-9-]+)/\d+\.log[^/]*$`),
		regexp.MustCompile(`/(?P<pod>` + label + `)_(?P<namespace>[a-z0-9-]+)_(?P<container>[a-z0-9-]+)-[0-9a-f]{64}\.log[^/]*$`),
		regexp.MustCompile(`/(?P<namespace>[a-z0-9-]+)/(?P<pod>` + label + `-` + generated + `{5})/logs\.txt$`),
	}

	// sorting holds the words in the names of folders that sort files by their kind or their turn.
	sorting = strings.Fields(`after attachments before capture captures cpu data debug downloads dump dumps files goroutine
		goroutines heap log logs metrics out output pprof prof profile profiles profiling run sample samples scrapes tmp trace traces`)
)

// places finds the pod that a file or a line comes from.
type places struct {
	cluster *cluster
	files   []*file
	// oneFolder says that the whole input lies in one folder, whose name then sets nothing apart.
	oneFolder bool

	// The rest waits until the objects have been read.
	once   sync.Once
	byFile map[*file]place
	byPod  map[string]place
	// assumed is the pod that files without any were put down to.
	assumed string
}

func newPlaces(c *cluster, files []*file) *places {
	p := &places{cluster: c, byFile: map[*file]place{}, byPod: map[string]place{}, oneFolder: true}
	for _, f := range files {
		p.oneFolder = p.oneFolder && path.Dir(f.Path) == path.Dir(files[0].Path)
		if slices.ContainsFunc(f.formats, func(format *format) bool { return format.ofProcess }) {
			p.files = append(p.files, f)
		}
	}
	return p
}

// of returns the process that a file comes from. It may be empty.
func (p *places) of(f *file) *churnv1.Target {
	p.once.Do(p.settle)
	return p.named(p.byFile[f])
}

// named returns a container's target. Where no Pod object fills in the rest of a
// folder's name, it is told as that folder tells it, so that the two stay one process.
func (p *places) named(at place) *churnv1.Target {
	p.once.Do(p.settle)
	if loose, ok := p.byPod[at.pod]; ok && loose.container == "" && p.cluster.pods[at.pod] == nil {
		at = loose
	}
	return p.cluster.target(at)
}

func (p *places) knows(pod string) bool {
	p.once.Do(p.settle)
	_, ok := p.byPod[pod]
	return pod != "" && (ok || p.cluster.pods[pod] != nil)
}

func (p *places) settle() {
	folders := map[string]bool{}
	for _, f := range p.files {
		folders[path.Base(path.Dir(f.Path))] = true
	}
	only := p.onlyPod()
	for _, f := range p.files {
		at := p.inPath(f)
		// Any folder's name will do when it sets files apart, or lies inside what the user named.
		folder := path.Base(path.Dir(f.Path))
		if at.pod == "" && (len(folders) > 1 || strings.Contains(f.Name, "/") && (only.pod == "" || !p.oneFolder)) && canNamePod(folder) {
			at.pod = folder
		}
		if p.byFile[f] = at; at.pod != "" && (at.container == "" || p.byPod[at.pod] == place{}) {
			p.byPod[at.pod] = at
		}
	}
	if len(p.byPod) == 0 {
		p.assumed = only.pod
		for _, f := range p.files {
			p.byFile[f] = only
		}
	}
}

// onlyPod returns the only Pod among the objects, or else the one in the prefix of every log line.
func (p *places) onlyPod() (only place) {
	if len(p.cluster.pods) == 1 {
		for only.pod = range p.cluster.pods {
		}
		return only
	}
	for _, f := range p.files {
		if f.manyLoggers || f.logger.pod != "" && only.pod != "" && f.logger != only {
			return place{}
		}
		only = cmp.Or(only, f.logger)
	}
	return only
}

func canNamePod(folder string) bool {
	if !objectName.MatchString(folder) || slices.Contains([]string{".zip", ".tar", ".gz", ".tgz", ".zst", ".bz2", ".churn"}, path.Ext(folder)) {
		return false
	}
	words := strings.FieldsFunc(folder, func(c rune) bool { return c < 'a' })
	return slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(sorting, word) })
}

// inPath finds a pod's name in a known layout, in the file's name or in a folder's.
func (p *places) inPath(f *file) place {
	if strings.Contains(f.Path, "log") {
		for _, layout := range layouts {
			if m := layout.FindStringSubmatchIndex(f.Path); m != nil {
				part := func(name string) string { return string(layout.ExpandString(nil, "${"+name+"}", f.Path, m)) }
				return place{part("namespace"), part("pod"), part("container")}
			}
		}
	}
	parts := strings.Split(f.Path, "/")
	if pod := p.inName(parts[len(parts)-1]); pod != "" {
		return place{pod: pod}
	}
	// Further up, a name that only looks generated is more likely a temporary folder's.
	for i := len(parts) - 2; i >= 0; i-- {
		if p.cluster.pods[parts[i]] != nil || deploymentPod.MatchString(parts[i]) || i == len(parts)-2 && generatedPod.MatchString(parts[i]) {
			at := place{pod: parts[i]}
			if i > 0 && p.cluster.pods[at.pod][parts[i-1]] != nil {
				at.namespace = parts[i-1]
			}
			if t := p.cluster.target(at); i+2 < len(parts) && p.cluster.pods[t.Pod][t.Namespace] != nil && p.cluster.pods[t.Pod][t.Namespace].images[parts[i+1]] != "" {
				at.container = parts[i+1]
			}
			return at
		}
	}
	return place{}
}

// inName finds a pod in a name such as cpu-POD.pb.gz or POD.log.
func (p *places) inName(name string) string {
	guess := ""
	for _, part := range strings.FieldsFunc(name, func(c rune) bool { return c == '.' || c == '_' || c == ' ' }) {
		words := strings.SplitN(part, "-", 24)
		for from := range words {
			for to := len(words); to > from+1; to-- {
				pod := strings.Join(words[from:to], "-")
				if p.cluster.pods[pod] != nil {
					return pod
				}
				if guess == "" && to-from > 2 && !slices.Contains(sorting, words[from]) && deploymentPod.MatchString(pod) {
					guess = pod
				}
			}
		}
	}
	return guess
}

func (p *places) problems() []walk.Problem {
	if p.assumed == "" || !slices.ContainsFunc(p.files, func(f *file) bool { return f.used && (f.logger.pod == "" || f.manyLoggers) }) {
		return nil
	}
	return []walk.Problem{{
		Reason: "The files that name no pod are taken to be from " + p.assumed + ", the only pod among the objects or in the logs",
		Advice: "Put each pod's files into a folder with its name.",
	}}
}
