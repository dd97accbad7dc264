package values

import (
	"encoding/binary"
	"sync"
	"time"
	"unsafe"
)

// A time is its seconds, nanoseconds, offset from UTC and one of these, and then the
// name of its location. Its own MarshalBinary would drop the name.
const (
	zoneUTC = iota
	zoneLocal
	zoneFixed
	zoneNamed // in the time zone database
)

const timeBytes = 8 + 4 + 4 + 1

func encodeTime(e *encoder, p unsafe.Pointer) error {
	t := *(*time.Time)(p)
	if e.local != nil {
		e.local.times = append(e.local.times, t)
	}
	name, offset := t.Zone()
	var zone byte
	switch start, end := t.ZoneBounds(); {
	case t.Location() == time.UTC:
		zone, name = zoneUTC, ""
	case t.Location() == time.Local:
		zone = zoneLocal
	case start.IsZero() && end.IsZero() && name == t.Location().String():
		zone = zoneFixed
	default:
		zone, name = zoneNamed, t.Location().String()
	}
	e.data = binary.LittleEndian.AppendUint64(e.data, uint64(t.Unix()))
	e.data = binary.LittleEndian.AppendUint32(e.data, uint32(t.Nanosecond()))
	e.data = binary.LittleEndian.AppendUint32(e.data, uint32(offset))
	e.data = append(e.data, zone)
	e.string(name)
	return nil
}

func decodeTime(d *decoder, p unsafe.Pointer) error {
	data, err := d.take(timeBytes)
	if err != nil {
		return err
	}
	name, err := d.bytes()
	if err != nil {
		return err
	}
	if d.local != nil {
		*(*time.Time)(p), d.local.times = d.local.times[0], d.local.times[1:]
		return nil
	}
	t := time.Unix(int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint32(data[8:])))
	offset, zone := int(int32(binary.LittleEndian.Uint32(data[12:]))), data[16]
	switch zone {
	case zoneUTC:
		t = t.UTC()
	case zoneNamed:
		t = t.In(loadLocation(string(name)))
	}
	// Where this host's idea of the zone differs, the clock must still read the same.
	if _, here := t.Zone(); zone == zoneFixed || here != offset {
		t = t.In(time.FixedZone(string(name), offset))
	}
	*(*time.Time)(p) = t
	return nil
}

var locations sync.Map // by name; loading one reads a file

// loadLocation returns UTC for a location that this host lacks.
func loadLocation(name string) *time.Location {
	if known, ok := locations.Load(name); ok {
		return known.(*time.Location)
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		location = time.UTC
	}
	locations.Store(name, location)
	return location
}
