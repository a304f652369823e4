<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Closure;
use Illuminate\Cache\TaggableStore;
use Illuminate\Contracts\Cache\LockProvider;
use InvalidArgumentException;
use Larder\Extension\Cache;
use Larder\Extension\CacheException;

/**
 * Laravel's store contract on a Larder cache.
 *
 * Parameters that come from Laravel's contracts are mixed, because those declare no types.
 */
final class Store extends TaggableStore implements LockProvider
{
    private readonly Values $values;
    private ?Cache $cache = null;

    /** @param list<string> $tags What this view of the cache marks its writes with. */
    public function __construct(private readonly Connection $connection, private readonly array $tags = [])
    {
        $this->values = $connection->values;
    }

    public function get(mixed $key): mixed
    {
        $key = (string) $key;
        $cache = $this->cache ?? $this->cache();
        try {
            $stored = $cache->get($key, $this->values->versions[$key] ?? 0);
        } catch (CacheException $failure) {
            // An interval's value can be loaded while Redis is down.
            $stored = $this->connection->intervals->has($key) ? null : throw $failure;
        }

        return $stored === true ? $this->values->arrays[$key] : $this->decode($key, $stored);
    }

    /** @return array<string, mixed> */
    public function many(array $keys): array
    {
        $keys = array_map(strval(...), array_values($keys));

        return array_combine($keys, array_map($this->decode(...), $keys, $this->cache()->getMany($keys)));
    }

    /** Reads and removes a value. Of several callers, one gets it. */
    public function pull(string $key): mixed
    {
        return $this->values->decode($key, $this->cache()->take($key));
    }

    public function put(mixed $key, mixed $value, mixed $seconds): bool
    {
        ($this->cache ?? $this->cache())->put((string) $key, Values::encode($value), (float) $seconds, $this->tags);

        return true;
    }

    public function putMany(array $values, mixed $seconds): bool
    {
        $keys = array_map(strval(...), array_keys($values));
        $this->cache()->putMany($keys, array_map(Values::encode(...), $values), (float) $seconds, $this->tags);

        return true;
    }

    public function forever(mixed $key, mixed $value): bool
    {
        return $this->put($key, $value, INF);
    }

    public function add(mixed $key, mixed $value, mixed $seconds): bool
    {
        // Laravel adds flags and numbers as mutexes and as the timers of rate limits, which eviction would undo.
        $pinned = \is_bool($value) || \is_int($value);

        return $this->cache()->add((string) $key, Values::encode($value), (float) $seconds, $this->tags, $pinned);
    }

    public function increment(mixed $key, mixed $value = 1): int
    {
        $by = \is_int($value) ? $value : self::wholeNumber(+$value);

        return ($this->cache ?? $this->cache())->increment((string) $key, $by, $this->tags);
    }

    public function decrement(mixed $key, mixed $value = 1): int
    {
        return $this->increment($key, -$value);
    }

    public function touch(mixed $key, mixed $seconds): bool
    {
        return $this->cache()->touch((string) $key, (float) $seconds);
    }

    public function forget(mixed $key): bool
    {
        $this->cache()->delete((string) $key);

        return true;
    }

    public function flush(): bool
    {
        $this->cache()->flush();

        return true;
    }

    public function getPrefix(): string
    {
        return '';
    }

    public function tags(mixed $names): TaggedCache
    {
        $names = array_map(strval(...), array_values(\is_array($names) ? $names : \func_get_args()));
        $store = new self($this->connection, $names);

        return new TaggedCache($store, new TagSet($store, $names));
    }

    /** Removes every entry that has any of the tags. */
    public function invalidate(string ...$tags): void
    {
        $this->cache()->invalidate($tags);
    }

    public function lock(mixed $name, mixed $seconds = 0, mixed $owner = null): Lock
    {
        return new Lock($this->connection, (string) $name, (float) $seconds, $owner === null ? null : (string) $owner);
    }

    public function restoreLock(mixed $name, mixed $owner): Lock
    {
        return $this->lock($name, 0, $owner);
    }

    /** Keeps a key's value fresh: one worker runs $resolver in each period. The signature is Octane's. */
    public function interval(string $key, Closure $resolver, int|float $seconds): void
    {
        $this->connection->intervals->register($key, $resolver, $seconds, $this->tags);
    }

    /** Makes the runs of intervals that are due. The name is Octane's. */
    public function refreshIntervalCaches(): void
    {
        $this->connection->intervals->runDue();
    }

    /**
     * Is get() for a caller that has a loader.
     *
     * @internal
     * @param float $fresh The fresh time of flexible(), or 0 for remember().
     * @param int|null $due Becomes the entry's version if this caller should refresh it, and otherwise 0.
     */
    public function lookup(string $key, float $fresh, ?int &$due): mixed
    {
        $stored = ($this->cache ?? $this->cache())->lookup($key, $this->values->versions[$key] ?? 0, $fresh, $due);
        if ($stored === true) {
            return $this->values->arrays[$key];
        }
        $value = $this->values->decode($key, $stored);
        if ($value === null && $stored !== null) {
            $this->forget($key); // A stored null is a miss to Laravel, but would satisfy Larder's load.
        }

        return $value;
    }

    /**
     * Loads a missing key, once among all workers, and returns its value. With a $due from lookup() it refreshes
     * the key instead, and returns null if another worker is doing that.
     *
     * @internal
     * @param Closure(): mixed $loader
     * @param Closure(mixed): float $ttl Says how long the value is fresh.
     * @param float $stale How long the value is kept after that, or 0 for remember().
     */
    public function load(string $key, Closure $loader, Closure $ttl, float $stale, int $due = 0): mixed
    {
        $loads = $this->connection->loads;
        if ($loads->isRunning($key)) {
            return $due === 0 ? $loader() : null; // A loader asked for its own key, and must not wait for itself.
        }
        $load = $this->cache()->load($key, $this->tags, $loads->innermost(), $due, $stale);

        return $loads->run($key, $load, $loader, $ttl);
    }

    /**
     * @internal
     * @param Closure(): mixed $refresh
     */
    public function afterResponse(string $key, Closure $refresh): void
    {
        $this->connection->refreshes->defer($key, $refresh);
    }

    /** The hottest methods look at the property first, to save this call. */
    private function cache(): Cache
    {
        return $this->cache ??= $this->connection->cache();
    }

    /** @param int|string|array{string, int}|null $stored */
    private function decode(string $key, int|string|array|null $stored): mixed
    {
        return $stored === null
            ? $this->connection->intervals->loadMissing($key)
            : $this->values->decode($key, $stored);
    }

    private static function wholeNumber(int|float $number): int
    {
        if (\is_float($number) && !(abs($number) < PHP_INT_MAX && $number === floor($number))) {
            throw new InvalidArgumentException("A counter changes by a 64-bit integer, not by $number.");
        }

        return (int) $number;
    }
}
