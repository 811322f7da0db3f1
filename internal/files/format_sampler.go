package files

import (
	"io"
	"regexp"
)

// samplerError matches all that churn-agent sample prints when it fails. kubectl debug
// hands that over in place of the bundle, and exits 0, if the container has already ended.
var samplerError = regexp.MustCompile(`\A(?:Sampling .*\n)?churn-agent: (.*)`)

var samplerErrorFormat = &format{head: samplerError.Match, read: readSamplerError}

const maxSamplerError = 4 << 10

func readSamplerError(j *job) error {
	text, err := io.ReadAll(io.LimitReader(j.in, maxSamplerError))
	if found := samplerError.FindSubmatch(text); found != nil {
		j.note("it is no bundle, because churn-agent failed: "+string(found[1]), "")
	}
	return err
}
