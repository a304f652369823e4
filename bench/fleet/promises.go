package fleet

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
)

// step is a part of a write's script, and the promise that needs it.
type step struct{ promise, lua string }

// setSteps are the commands of a Set, with none of its checks or special cases.
// KEYS is a receipt, the entries and their leases, and ARGV is the values.
var setSteps = []step{
	{"A script, so that the rest is atomic", ``},
	{"The server's time, to refuse a late write and to date the record", `
		local time = redis.call('TIME')
		local now = time[1] * 1e3 + math.floor(time[2] / 1e3)
		header = string.format('larder1 j- %s %014d %014d ', '9990000000000000001', now, now + 3600000)`},
	{"A receipt, so that it runs once", `redis.call('SET', KEYS[1], '1', 'PX', '2250', 'NX')`},
	{"Ending the leases of loads", `redis.call('DEL', unpack(KEYS, #ARGV + 2))`},
	{"A notice to other hosts", `redis.call('PUBLISH', 'bare:#changes', '9990000000000000001 ' .. KEYS[2])`},
}

// readStep is what a write with a condition, a count or a new expiry adds.
var readStep = step{"Reading and checking the old record, as `Add`, `Touch` and `Increment` must", `
	for i = 1, #ARGV do
		local text = redis.call('GETRANGE', KEYS[1 + i], '0', '255')
		local flags, version, expires, size = text:match('^larder1 ([bnsj][p-]) (%d+) %d+ (%d+) (.)')
	end`}

// Promises times a write as its promises are added, one by one, to a plain SET.
// The scripts are the least that could keep them, and the rest is Larder's own.
func Promises() {
	r := newRig()
	defer r.close()
	r.promises(1, 100)
	r.promises(100, 100)
	r.promises(1000, 1000)
}

func (r *rig) promises(count, size int) {
	client, c, keys, text := r.client(), r.onRedis(), r.keys[:count], strings.Repeat("v", size)
	values := map[string]string{}
	for _, key := range keys {
		values[key] = text
	}
	names := []string{"Plain commands"}
	loops := []measure.Loop{measure.Each(func(int) { setPlainly(client, keys, text) })}
	var lua string
	for _, step := range append(setSteps[:len(setSteps):len(setSteps)], readStep) {
		lua += step.lua + "\n"
		names, loops = append(names, "+ "+step.promise), append(loops, bareSet(client, lua, keys, text))
	}
	names = append(names, "Larder, which does all but that reading")
	loops = append(loops, measure.Each(func(int) {
		if count == 1 {
			measure.Check(larder.Set(ctx, c, keys[0], text, ttl))
		} else {
			measure.Check(larder.SetMany(ctx, c, values, ttl))
		}
	}))
	times := measure.Compare(1, loops...)
	measure.Table(fmt.Sprintf("Redis: what each promise costs one caller who writes %d × %d bytes", count, size), "Work", "Time", "Speed")
	for i, name := range names {
		measure.Row(name, times[i], measure.Over(times[0], times[i]))
	}
}

func setPlainly(client *redis.Client, keys []string, text string) {
	if len(keys) == 1 {
		measure.Check(client.Set(ctx, keys[0], text, ttl).Err())
		return
	}
	pipe := client.Pipeline()
	for _, key := range keys {
		pipe.Set(ctx, key, text, ttl)
	}
	measure.Must(pipe.Exec(ctx))
}

// bareSet returns a loop that runs some steps and then sets the keys. It sends
// leases only if the steps use them.
func bareSet(client *redis.Client, steps string, keys []string, text string) measure.Loop {
	source := "local header = ''\n" + steps + `
		for i = 1, #ARGV do redis.call('SET', KEYS[1 + i], header .. ARGV[i], 'PX', '3600000') end
		return 1`
	hash, names := measure.Must(client.ScriptLoad(ctx, source).Result()), []string{""}
	var values []any
	for _, key := range keys {
		names, values = append(names, "bare:"+key), append(values, text)
	}
	for _, key := range keys {
		if strings.Contains(steps, "DEL") {
			names = append(names, "bare:#lease:{bare:"+key+"}")
		}
	}
	return measure.Each(func(i int) {
		names[0] = "bare:#receipt:{" + names[1] + "}" + strconv.Itoa(i)
		measure.Check(client.EvalSha(ctx, hash, names, values...).Err())
	})
}
