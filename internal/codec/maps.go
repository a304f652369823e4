package codec

import (
	"iter"
	"maps"
	"reflect"
)

// A mapKind works on the maps of one type. m is the address of a map that is not nil.
type mapKind interface {
	write(e *encoder, p *plan, m address) error
	read(d *decoder, p *plan, m address, n int) (read int, err error)
	clone(p *plan, m address) address // It takes and returns the map itself.
}

// commonMaps are compiled for their types, which is twice as fast as reflection.
// It also reaches maps.Clone, which copies whole groups without hashing.
var commonMaps = map[reflect.Type]mapKind{}

func init() {
	addMaps[string]()
	addMaps[int]()
	addMaps[int64]()
}

func addMaps[K comparable]() {
	addMap[K, string]()
	addMap[K, bool]()
	addMap[K, int]()
	addMap[K, int64]()
	addMap[K, uint64]()
	addMap[K, float32]()
	addMap[K, float64]()
	addMap[K, struct{}]()
}

func addMap[K comparable, E any]() { commonMaps[reflect.TypeFor[map[K]E]()] = commonMap[K, E]{} }

// A commonMap is its own scratch space for one entry.
type commonMap[K comparable, E any] struct {
	key  K
	elem E
}

func (s commonMap[K, E]) write(e *encoder, p *plan, m address) (err error) {
	e.mapHeader(len(*as[map[K]E](m)))
	for s.key, s.elem = range *as[map[K]E](m) {
		if err = e.entry(p, addressOf(&s.key), addressOf(&s.elem)); err != nil {
			break
		}
	}
	return err
}

func (s commonMap[K, E]) read(d *decoder, p *plan, m address, n int) (_ int, err error) {
	out := make(map[K]E, n)
	for i := 0; i < n && err == nil; i++ {
		err = d.entry(p, addressOf(&s.key), addressOf(&s.elem))
		out[s.key] = s.elem
	}
	*as[map[K]E](m) = out
	return len(out), err
}

func (commonMap[K, E]) clone(_ *plan, m address) address {
	out := maps.Clone(*as[map[K]E](addressOf(&m)))
	return *as[address](addressOf(&out))
}

type otherMap struct{}

func (otherMap) write(e *encoder, p *plan, m address) error {
	e.mapHeader(p.view(m).Len())
	for key, elem := range entries(p.view(m)) {
		if err := e.entry(p, targetOf(key.Addr()), targetOf(elem.Addr())); err != nil {
			return err
		}
	}
	return nil
}

func (otherMap) read(d *decoder, p *plan, m address, n int) (_ int, err error) {
	out := reflect.MakeMapWithSize(p.typ, d.room(n, p.key.size+p.elem.size))
	key, elem := reflect.New(p.key.typ), reflect.New(p.elem.typ)
	for i := 0; i < n && err == nil; i++ {
		key.Elem().SetZero()
		elem.Elem().SetZero()
		if err = d.entry(p, targetOf(key), targetOf(elem)); err == nil {
			out.SetMapIndex(key.Elem(), elem.Elem())
		}
	}
	*as[address](m) = targetOf(out)
	return out.Len(), err
}

func (otherMap) clone(p *plan, m address) address {
	old := p.view(addressOf(&m))
	out := reflect.MakeMapWithSize(p.typ, old.Len())
	for key, elem := range entries(old) {
		p.elem.detachEach(targetOf(elem.Addr()), 1)
		out.SetMapIndex(key, elem)
	}
	return targetOf(out)
}

// entries yields the keys and elements of a map in two settable values, which
// it reuses so that an entry costs no allocation.
func entries(m reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(k, e reflect.Value) bool) {
		k, e := reflect.New(m.Type().Key()).Elem(), reflect.New(m.Type().Elem()).Elem()
		for it := m.MapRange(); it.Next(); {
			k.SetIterKey(it)
			e.SetIterValue(it)
			if !yield(k, e) {
				return
			}
		}
	}
}
