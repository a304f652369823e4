<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Closure;
use Larder\Extension\Load;
use Throwable;

/**
 * Runs this thread's loaders when Larder says that it is their turn.
 *
 * @internal
 */
final class Loads
{
    /** @var array<string, Load> The loads whose loaders are running, by key, outermost first. */
    private array $running = [];

    public function __construct(private readonly Values $values)
    {
    }

    public function isRunning(string $key): bool
    {
        return isset($this->running[$key]);
    }

    /** Returns the load whose loader is the caller. Larder needs it to keep nested loads from deadlocking. */
    public function innermost(): ?Load
    {
        return end($this->running) ?: null;
    }

    /**
     * Returns the loader's value, the one that another worker loaded, or null if there was nothing to do.
     *
     * @param Closure(): mixed $loader
     * @param Closure(mixed): float $ttl Says how long to keep the loader's value.
     */
    public function run(string $key, Load $load, Closure $loader, Closure $ttl): mixed
    {
        // Between two slices of waiting, PHP handles signals and max_execution_time.
        do {
            $reply = $load->await();
        } while ($reply === false);
        if ($reply !== true) {
            return $this->values->decode($key, $reply);
        }

        $this->running[$key] = $load;
        try {
            $value = $loader();
            $stored = Values::encode($value);
            $seconds = $ttl($value);
        } catch (Throwable $failure) {
            $load->fail($failure::class . ': ' . $failure->getMessage());
            throw $failure;
        } finally {
            unset($this->running[$key]);
        }
        $load->commit($stored, $seconds);

        return $value;
    }
}
