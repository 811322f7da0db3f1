package files

import "github.com/churnctl/churnctl/internal/files/internal/plaintext"

// format is one kind of input. A binary one has head, and one of text has line.
type format struct {
	// head recognizes a file by its first bytes.
	head func([]byte) bool
	// line recognizes a line. A text is read in every format that claims one of its lines.
	line func(plaintext.Line) bool
	// read turns the file into records. An error that is not fatal becomes a gap.
	read func(*job) error
	// nests marks JSON and YAML, whose indented lines belong to no other format.
	nests bool
	// ofProcess marks the signals of one pod. Their files are decoded in parallel.
	ofProcess bool
	// private marks what can hold credentials.
	private bool
}

// formats is in the order of reading, and of the claim to a line. Objects come
// before the signals of pods, which they describe, and logs last: the rest dates them.
var formats = []*format{
	manifestFormat,
	bundleFormat,
	samplerErrorFormat,
	auditTableFormat,
	auditFormat,
	objectsFormat,
	diffFormat,
	tableFormat,
	traceFormat,
	profileFormat,
	topFormat,
	goroutinesFormat,
	metricsFormat,
	logsFormat,
}
