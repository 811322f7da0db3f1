package pprofwire

import (
	"errors"
	"fmt"
)

func valueType(f fields) (t ValueType) {
	for f.next() {
		switch f.number {
		case 1:
			t.Type = f.string()
		case 2:
			t.Unit = f.string()
		default:
			f.unknown()
		}
	}
	return t
}

func (d *Decoder) mapping(f fields) {
	var m Mapping
	var id uint64
	for f.next() {
		switch f.number {
		case 1:
			id = f.uint()
		case 2:
			m.Start = f.uint()
		case 3:
			m.Limit = f.uint()
		case 4:
			m.Offset = f.uint()
		case 5:
			m.File = f.string()
		case 6:
			m.BuildID = f.string()
		case 7, 8, 9, 10:
			bit := f.number - 7
			m.Has = m.Has&^(1<<bit) | uint8(min(f.uint(), 1))<<bit
		default:
			f.unknown()
		}
	}
	if !d.mappingIDs.add(id) {
		d.fail(errID)
	}
	d.p.Mappings = append(d.p.Mappings, m)
}

func (d *Decoder) function(f fields) {
	var fn Function
	var id uint64
	for f.next() {
		switch f.number {
		case 1:
			id = f.uint()
		case 2:
			fn.Name = f.string()
		case 3:
			fn.SystemName = f.string()
		case 4:
			fn.File = f.string()
		case 5:
			fn.StartLine = f.int()
		default:
			f.unknown()
		}
	}
	if !d.functionIDs.add(id) {
		d.fail(errID)
	}
	d.p.Functions = append(d.p.Functions, fn)
}

func (d *Decoder) location(f fields) {
	var l Location
	var id, mapping uint64
	first := len(d.lines)
	for f.next() {
		switch f.number {
		case 1:
			id = f.uint()
		case 2:
			mapping = f.uint()
		case 3:
			l.Address = f.uint()
		case 4:
			d.line(f.message())
		case 5:
			l.Folded = f.uint() != 0
		default:
			f.unknown()
		}
	}
	if !d.locationIDs.add(id) {
		d.fail(errID)
	}
	// As in pprof, a mapping that is not there is no mapping.
	if i, ok := d.mappingIDs.index(mapping); ok {
		l.Mapping = i + 1
	}
	l.Lines = d.lines[first:]
	d.p.Locations = append(d.p.Locations, l)
}

func (d *Decoder) line(f fields) {
	var l Line
	var function uint64
	for f.next() {
		switch f.number {
		case 1:
			function = f.uint()
		case 2:
			l.Line = f.int()
		case 3:
			l.Column = f.int()
		default:
			f.unknown()
		}
	}
	var ok bool
	if l.Function, ok = d.functionIDs.index(function); !ok {
		d.fail(errors.New("a location in it names a function that it lacks"))
	}
	d.countItem()
	d.lines = append(d.lines, l)
}

func (d *Decoder) sample(f fields) {
	stack, values, labels := len(d.stacks), len(d.values), len(d.labels)
	for f.next() {
		switch f.number {
		case 1:
			d.numbers = f.repeated(d.numbers[:0])
			d.stack(d.numbers)
		case 2:
			d.numbers = f.repeated(d.numbers[:0])
			d.frames += len(d.numbers)
			for _, v := range d.numbers {
				d.values = append(d.values, int64(v))
			}
		case 3:
			d.countItem()
			d.labels = append(d.labels, label(f.message()))
		default:
			f.unknown()
		}
		if d.frames > maxFrames {
			d.fail(errTooLarge)
		}
	}
	s := Sample{d.stacks[stack:], d.values[values:], d.labels[labels:]}
	if len(s.Values) != len(d.p.SampleTypes) && d.err == nil {
		d.fail(fmt.Errorf("a sample in it has %d values for %d sample types", len(s.Values), len(d.p.SampleTypes)))
	}
	d.p.Samples = append(d.p.Samples, s)
}

func (d *Decoder) stack(locationIDs []uint64) {
	for _, id := range locationIDs {
		i, ok := d.locationIDs.index(id)
		if !ok {
			d.fail(errors.New("a sample in it names a location that it lacks"))
			return
		}
		d.frames += max(1, len(d.p.Locations[i].Lines))
		d.stacks = append(d.stacks, i)
	}
}

func label(f fields) (l Label) {
	for f.next() {
		switch f.number {
		case 1:
			l.Key = f.string()
		case 2:
			l.Str = f.string()
		case 3:
			l.Num = f.int()
		case 4:
			l.Unit = f.string()
		default:
			f.unknown()
		}
	}
	return l
}
