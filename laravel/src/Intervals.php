<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Closure;
use InvalidArgumentException;
use Throwable;

/**
 * The intervals that this thread has registered. Larder decides when a run is due, and who makes it.
 *
 * @internal
 */
final class Intervals
{
    /** @var array<string, array{resolver: Closure, seconds: float, tags: list<string>}> */
    private array $registered = [];

    public function __construct(private readonly Connection $connection)
    {
    }

    /** @param list<string> $tags */
    public function register(string $key, Closure $resolver, float $seconds, array $tags): void
    {
        if (!($seconds >= 0.001 && is_finite($seconds))) {
            throw new InvalidArgumentException("The interval [$key] needs a period of 1 ms or more, not $seconds s.");
        }
        $this->registered[$key] = ['resolver' => $resolver, 'seconds' => $seconds, 'tags' => $tags];
    }

    public function count(): int
    {
        return \count($this->registered);
    }

    public function has(string $key): bool
    {
        return isset($this->registered[$key]);
    }

    /** Follows a read that found nothing. Returns null unless the key is an interval's. */
    public function loadMissing(string $key): mixed
    {
        return $this->has($key) ? $this->run($key, missing: true) : null;
    }

    /** Makes the runs that are due and that no other worker is making. */
    public function runDue(): void
    {
        foreach ($this->registered as $key => $_) {
            try {
                $this->run((string) $key, missing: false);
            } catch (Throwable $failure) {
                report($failure);
            }
        }
    }

    private function run(string $key, bool $missing): mixed
    {
        $loads = $this->connection->loads;
        if ($loads->isRunning($key)) {
            return null; // The resolver asked for its own last value, and there is none.
        }
        ['resolver' => $resolver, 'seconds' => $seconds, 'tags' => $tags] = $this->registered[$key];
        $load = $this->connection->cache()->interval($key, $tags, $loads->innermost(), $seconds, $missing);

        return $load === null ? null : $loads->run($key, $load, $resolver, static fn (): float => INF);
    }
}
