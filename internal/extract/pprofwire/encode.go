package pprofwire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// Append appends p to b in pprof's format, not compressed.
func (p *Profile) Append(b []byte) []byte {
	var message, inner []byte
	for _, t := range p.SampleTypes {
		b = appendBytes(b, fieldSampleType, appendNumbers(message[:0], uint64(t.Type), uint64(t.Unit)))
	}
	for _, s := range p.Samples {
		inner = appendIDs(inner[:0], s.Locations)
		message = appendBytes(message[:0], 1, inner)
		inner = inner[:0]
		for _, v := range s.Values {
			inner = binary.AppendUvarint(inner, uint64(v))
		}
		message = appendBytes(message, 2, inner)
		for _, l := range s.Labels {
			inner = appendNumbers(inner[:0], uint64(l.Key), uint64(l.Str), uint64(l.Num), uint64(l.Unit))
			message = appendBytes(message, 3, inner)
		}
		b = appendBytes(b, fieldSample, message)
	}
	for i, m := range p.Mappings {
		has := uint64(m.Has)
		message = appendNumbers(message[:0], uint64(i+1), m.Start, m.Limit, m.Offset, uint64(m.File), uint64(m.BuildID),
			has&1, has>>1&1, has>>2&1, has>>3&1)
		b = appendBytes(b, fieldMapping, message)
	}
	for i, l := range p.Locations {
		message = appendNumbers(message[:0], uint64(i+1), uint64(l.Mapping), l.Address)
		for _, line := range l.Lines {
			inner = appendNumbers(inner[:0], uint64(line.Function)+1, uint64(line.Line), uint64(line.Column))
			message = appendBytes(message, 4, inner)
		}
		if l.Folded {
			message = appendNumber(message, 5, 1)
		}
		b = appendBytes(b, fieldLocation, message)
	}
	for i, f := range p.Functions {
		message = appendNumbers(message[:0], uint64(i+1), uint64(f.Name), uint64(f.SystemName), uint64(f.File), uint64(f.StartLine))
		b = appendBytes(b, fieldFunction, message)
	}
	for _, s := range p.Strings {
		b = appendBytes(b, fieldString, s)
	}
	b = appendNumber(b, fieldDropFrames, uint64(p.DropFrames))
	b = appendNumber(b, fieldKeepFrames, uint64(p.KeepFrames))
	b = appendNumber(b, fieldTime, uint64(p.TimeNanos))
	b = appendNumber(b, fieldDuration, uint64(p.DurationNanos))
	b = appendBytes(b, fieldPeriodType, appendNumbers(message[:0], uint64(p.PeriodType.Type), uint64(p.PeriodType.Unit)))
	b = appendNumber(b, fieldPeriod, uint64(p.Period))
	for _, c := range p.Comments {
		b = binary.AppendUvarint(protowire.AppendTag(b, fieldComment, protowire.VarintType), uint64(c))
	}
	b = appendNumber(b, fieldDefaultSampleType, uint64(p.DefaultSampleType))
	return appendNumber(b, fieldDocURL, uint64(p.DocURL))
}

// appendIDs packs indexes as IDs. They are most of a profile, and nearly all take one byte or two.
func appendIDs(b []byte, indexes []uint32) []byte {
	for _, index := range indexes {
		switch id := uint64(index) + 1; {
		case id < 1<<7:
			b = append(b, byte(id))
		case id < 1<<14:
			b = append(b, byte(id)|0x80, byte(id>>7))
		default:
			b = binary.AppendUvarint(b, id)
		}
	}
	return b
}

// appendNumbers appends values as the fields 1, 2, 3 and so on.
func appendNumbers(b []byte, values ...uint64) []byte {
	for i, v := range values {
		b = appendNumber(b, protowire.Number(i+1), v)
	}
	return b
}

func appendNumber(b []byte, field protowire.Number, v uint64) []byte {
	if v == 0 {
		return b
	}
	return binary.AppendUvarint(protowire.AppendTag(b, field, protowire.VarintType), v)
}

func appendBytes(b []byte, field protowire.Number, data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), data)
}
