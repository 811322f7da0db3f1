package live

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/files"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestExample(t *testing.T) {
	example, err := filepath.Abs("../../examples/unstable-order.churn")
	check(t, err)
	r := churnctl(t, "", "analyze", "-o", "json", example).report()
	sparesTheInnocent(t, r)
	expect(t, r, unstableOrder)

	// Without -trimpath every source file has an absolute path, and a mapping may have one too.
	local := regexp.MustCompile(`/(home|root|Users|tmp|usr|var|opt|pkg/mod)/[\w./@-]*`)
	check(t, files.Read(t.Context(), []string{example}, nil, func(record *churnv1.Record) error {
		data, err := proto.Marshal(record)
		if record.GetProfile() != nil {
			parsed, err := profile.ParseData(record.GetProfile().GetPprof())
			check(t, err)
			data = []byte(parsed.String())
		}
		if path := local.Find(data); path != nil {
			t.Errorf("the example holds a local path: %s", path)
		}
		return err
	}))
}
