<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Closure;

/**
 * Holds the refreshes of stale values until the response has been sent.
 *
 * @internal
 */
final class Refreshes
{
    /** @var array<string, Closure(): mixed> */
    private array $pending = [];

    private ?object $request = null;

    /** @param Closure(): mixed $refresh Takes the place of any earlier one with the same name. */
    public function defer(string $name, Closure $refresh): void
    {
        // A command or a queue worker has no response to wait for.
        if (app()->runningInConsole()) {
            $refresh();

            return;
        }
        $this->followRequest();
        $this->pending[$name] = $refresh;
    }

    public function run(): void
    {
        $this->followRequest();
        while (($refresh = array_pop($this->pending)) !== null) {
            $refresh();
        }
        $this->request = null;
    }

    /** Drops what a request left that never terminated: its loaders must not run as the next request's user. */
    private function followRequest(): void
    {
        $request = app()->bound('request') ? app('request') : null;
        if ($request !== $this->request) {
            $this->pending = [];
            $this->request = $request;
        }
    }
}
