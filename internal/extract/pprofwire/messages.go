package pprofwire

import (
	"errors"
	"fmt"
)

func (d *Decoder) valueType(f fields) ValueType {
	var typ, unit uint64
	f.numbers(&typ, &unit)
	return ValueType{d.string(typ), d.string(unit)}
}

func (d *Decoder) mapping(f fields) {
	var m Mapping
	var id, file, buildID uint64
	var has [4]uint64
	f.numbers(&id, &m.Start, &m.Limit, &m.Offset, &file, &buildID, &has[0], &has[1], &has[2], &has[3])
	m.File, m.BuildID = d.string(file), d.string(buildID)
	for bit, set := range has {
		m.Has |= uint8(min(set, 1)) << bit
	}
	if !d.mappingIDs.add(id) {
		d.fail(errID)
	}
	d.p.Mappings = append(d.p.Mappings, m)
}

func (d *Decoder) function(f fields) {
	var id, name, systemName, file, startLine uint64
	f.numbers(&id, &name, &systemName, &file, &startLine)
	if !d.functionIDs.add(id) {
		d.fail(errID)
	}
	d.p.Functions = append(d.p.Functions, Function{d.string(name), d.string(systemName), d.string(file), int64(startLine)})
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
	d.p.Locations, d.depths = append(d.p.Locations, l), append(d.depths, int32(max(1, len(l.Lines))))
}

func (d *Decoder) line(f fields) {
	var id, line, column uint64
	f.numbers(&id, &line, &column)
	function, ok := d.functionIDs.index(id)
	if !ok {
		d.fail(errors.New("a location in it names a function that it lacks"))
	}
	d.countItem()
	d.lines = append(d.lines, Line{function, int64(line), int64(column)})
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
			d.labels = append(d.labels, d.label(f.message()))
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
	stacks, frames := d.stacks, 0
	for _, id := range locationIDs {
		i, ok := d.locationIDs.index(id)
		if !ok {
			d.fail(errors.New("a sample in it names a location that it lacks"))
			return
		}
		stacks, frames = append(stacks, i), frames+int(d.depths[i])
	}
	d.stacks, d.frames = stacks, d.frames+frames
}

func (d *Decoder) label(f fields) Label {
	var key, str, num, unit uint64
	f.numbers(&key, &str, &num, &unit)
	return Label{Key: d.string(key), Str: d.string(str), Num: int64(num), Unit: d.string(unit)}
}
