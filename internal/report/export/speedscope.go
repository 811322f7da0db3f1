package export

import (
	"encoding/json"
	"io"

	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/version"
)

type speedscopeFile struct {
	Schema   string `json:"$schema"`
	Name     string `json:"name"`
	Exporter string `json:"exporter"`
	Shared   struct {
		Frames []speedscopeFrame `json:"frames"`
	} `json:"shared"`
	Profiles []speedscopeProfile `json:"profiles"`
}

type speedscopeFrame struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
}

type speedscopeProfile struct {
	Type       string  `json:"type"`
	Name       string  `json:"name"`
	Unit       string  `json:"unit"`
	StartValue int64   `json:"startValue"`
	EndValue   int64   `json:"endValue"`
	Samples    [][]int `json:"samples"`
	Weights    []int64 `json:"weights"`
}

func writeSpeedscope(w io.Writer, in input) error {
	name := string(in.report.Verdict)
	if len(in.report.Findings) > 0 {
		name = phrase.Headline(in.report.Findings[0])
	}
	file := speedscopeFile{
		Schema: "https://www.speedscope.app/file-format-schema.json", Name: safetext.Line(name), Exporter: "churnctl@" + version.String(),
	}
	p := speedscopeProfile{Type: "sampled", Name: file.Name, Unit: "nanoseconds", Samples: [][]int{}, Weights: []int64{}}
	index := map[speedscopeFrame]int{}
	var stack []int
	in.tree().Walk(func(path []*flame.Node) bool {
		n := path[len(path)-1]
		frame := speedscopeFrame{n.Function, n.File}
		if _, ok := index[frame]; !ok {
			index[frame] = len(index)
			file.Shared.Frames = append(file.Shared.Frames, speedscopeFrame{safetext.Line(n.Function), safetext.Line(n.File)})
		}
		// The root stands only for samples without a stack.
		stack = append(stack[:max(0, len(path)-2)], index[frame])
		if n.Self != 0 {
			p.Samples = append(p.Samples, append([]int(nil), stack...))
			p.Weights = append(p.Weights, n.Self)
			p.EndValue += n.Self
		}
		return true
	})
	file.Profiles = []speedscopeProfile{p}
	return json.NewEncoder(w).Encode(file)
}
