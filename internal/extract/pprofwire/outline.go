package pprofwire

import "google.golang.org/protobuf/encoding/protowire"

// ExportComment marks a profile that churnctl exported, so that it is not counted beside the profiles that it sums.
const ExportComment = "exported by churnctl"

// Recognizes reports whether a file that starts with head may be a profile
// without compression. The format has no magic number, so it goes by the fields.
func Recognizes(head []byte) bool {
	seen := 0
	for ; len(head) > 0; seen++ {
		number, kind, n := protowire.ConsumeTag(head)
		rightType := kind == protowire.BytesType || kind == protowire.VarintType && number > fieldString
		if n < 0 || number > fieldDocURL || !rightType {
			return false
		}
		size := protowire.ConsumeFieldValue(number, kind, head[n:])
		if size < 0 {
			break
		}
		head = head[n+size:]
	}
	return seen > 0
}

// Outline is what a profile's outermost fields tell.
type Outline struct {
	SampleTypes        []string
	TimeNanos          int64
	Samples, Functions int
	// Exported tells that it has the ExportComment.
	Exported bool
}

// Outline is much faster than Decode, and checks only what it returns.
func (d *Decoder) Outline(data []byte) (o Outline, _ error) {
	data, err := d.decompress(data)
	if err != nil {
		return o, err
	}
	d.reset()
	for f := (fields{d: d, rest: data}); f.next(); d.countItem() {
		switch f.number {
		case fieldSampleType:
			d.p.SampleTypes = append(d.p.SampleTypes, d.valueType(f.message()))
		case fieldSample:
			o.Samples++
		case fieldFunction:
			o.Functions++
		case fieldString:
			d.p.Strings = append(d.p.Strings, f.bytes())
			o.Exported = o.Exported || string(f.data) == ExportComment
		case fieldTime:
			o.TimeNanos = f.int()
		}
	}
	if len(d.p.SampleTypes) == 0 || d.highestString >= uint64(len(d.p.Strings)) {
		d.fail(errMalformed)
	}
	if d.err != nil {
		return Outline{}, d.err
	}
	for _, t := range d.p.SampleTypes {
		o.SampleTypes = append(o.SampleTypes, string(d.p.Strings[t.Type]))
	}
	return o, nil
}
