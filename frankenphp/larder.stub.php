<?php

declare(strict_types=1);

/*
 * The extension's classes, for editors and for readers. They are the private interface of the Composer package in
 * laravel/, which checks that phpversion('larder') is the one it was written for.
 *
 * A Value is an int, a string, or a list whose first item is the result of serialize(). When it is read, the list's
 * second item is the entry's version, or 0 if that is not known. Durations are in seconds, and INF is for ever.
 */

namespace Larder\Extension;

final class CacheException extends \RuntimeException
{
}

final class Cache
{
    /** Returns the cache that a JSON object describes. All threads that give the same text share one. */
    public static function open(#[\SensitiveParameter] string $config): Cache
    {
    }

    /** Returns the Value, null if there is none, or true if its version is still $known. */
    public function get(string $key, int $known): int|string|array|bool|null
    {
    }

    /**
     * Is get() for a caller that has a loader. $fresh is flexible's fresh time, or 0 for remember. If this caller
     * should refresh the entry, $due becomes its version, and otherwise 0.
     */
    public function lookup(string $key, int $known, float $fresh, mixed &$due): int|string|array|bool|null
    {
    }

    /** Returns a list with a Value or null for each key. */
    public function getMany(array $keys): array
    {
    }

    public function take(string $key): int|string|array|null
    {
    }

    public function put(string $key, int|string|array $value, float $ttl, array $tags): void
    {
    }

    public function putMany(array $keys, array $values, float $ttl, array $tags): void
    {
    }

    public function add(string $key, int|string|array $value, float $ttl, array $tags, bool $pinned): bool
    {
    }

    public function increment(string $key, int $by, array $tags): int
    {
    }

    public function touch(string $key, float $ttl): bool
    {
    }

    public function delete(string $key): void
    {
    }

    public function invalidate(array $tags): void
    {
    }

    public function flush(): void
    {
    }

    /** Takes a lock. If it is held, this waits for at most $wait or one short slice of time, and returns false. */
    public function lock(string $name, string $owner, float $ttl, float $wait): bool
    {
    }

    public function lockOwner(string $name): ?string
    {
    }

    public function extendLock(string $name, string $owner, float $ttl): bool
    {
    }

    /** Releases a lock if $owner holds it or, with null, whoever does. */
    public function unlock(string $name, ?string $owner): bool
    {
    }

    /**
     * Begins to load a missing key or, if $due is not 0, to refresh that version. $stale is flexible's stale time,
     * or 0 for remember. $parent is the load whose loader makes this call.
     */
    public function load(string $key, array $tags, ?Load $parent, int $due, float $stale): Load
    {
    }

    /** Begins to load an interval's value if it is $missing, or else its due run. Returns null if none can be due. */
    public function interval(string $key, array $tags, ?Load $parent, float $every, bool $missing): ?Load
    {
    }
}

/** A load in progress. When it is freed, as it is at the latest when the script ends, its key is free again. */
final class Load
{
    /**
     * Waits for one short slice of time. Returns false to be called again, true if the caller is to run the loader
     * and then call commit() or fail(), the Value that someone else loaded, or null if there is nothing to do.
     */
    public function await(): int|string|array|bool|null
    {
    }

    /** Stores the loader's result, unless $ttl is 0 or a write has voided the load. An interval ignores $ttl. */
    public function commit(int|string|array $value, float $ttl): void
    {
    }

    public function fail(string $reason): void
    {
    }
}
