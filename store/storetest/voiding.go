package storetest

import "github.com/larder/larder"

var voidTests = map[string]func(*rig){
	"SetVoidsALoad":        voidedBy(func(r *rig, c *larder.Cache) { r.set(c, "k", "v2") }),
	"DeleteVoidsALoad":     voidedBy(func(r *rig, c *larder.Cache) { r.must(c.Delete(r.ctx, "k")) }),
	"FlushVoidsALoad":      voidedBy(func(r *rig, c *larder.Cache) { r.must(c.Flush(r.ctx)) }),
	"InvalidateVoidsALoad": voidedBy(func(r *rig, c *larder.Cache) { r.must(c.Invalidate(r.ctx, "t")) }),
}

// voidedBy stalls a load of v1 and then writes, from the loading worker and
// from another. Whoever comes afterwards gets v2, with no wait for that load.
func voidedBy(write func(*rig, *larder.Cache)) func(*rig) {
	return func(r *rig) {
		loader, other, tag := r.patient(), r.patient(), larder.Tags("t")
		for _, writer := range []*larder.Cache{loader, other} {
			for _, latecomer := range []*larder.Cache{loader, other, nil} {
				r.must(loader.Delete(r.ctx, "k"))
				s := newStall()
				stalled := remember(r.ctx, loader, "k", s.load("v1"), tag)
				receive(r, s.begun)
				write(r, writer)
				if latecomer != nil {
					equal(r, receive(r, remember(r.ctx, latecomer, "k", constant("v2"), tag)), result{value: "v2"})
				}
				close(s.resume)
				equal(r, receive(r, stalled), result{value: "v1"})
				equal(r, receive(r, remember(r.ctx, loader, "k", constant("v2"), tag)), result{value: "v2"})
				holds(r, other, "k", "v2")
			}
		}
	}
}
