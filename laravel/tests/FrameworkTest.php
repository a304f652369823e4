<?php

declare(strict_types=1);

namespace Larder\Laravel\Tests;

use Illuminate\Cache\RateLimiter;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Queue\Middleware\WithoutOverlapping;
use Illuminate\Session\SessionManager;
use stdClass;

/** The parts of Laravel that are built on its cache. */
final class FrameworkTest extends TestCase
{
    public function testRateLimiter(): void
    {
        $limiter = new RateLimiter($this->cache);
        $key = str_repeat('a long address', 200);
        $attempts = array_map(fn (): mixed => $limiter->attempt($key, 3, fn (): bool => true), range(1, 5));
        $this->assertSame([true, true, true, false, false], $attempts);
        $this->assertSame(0, $limiter->remaining($key, 3));
        $this->assertGreaterThan(0, $limiter->availableIn($key));
        $limiter->clear($key);
        $this->assertSame(3, $limiter->remaining($key, 3));
    }

    public function testSessions(): void
    {
        // Laravel's apc session driver is the one that takes any cache store.
        config(['session' => ['driver' => 'apc', 'store' => 'octane', 'lifetime' => 120, 'cookie' => 'session']]);
        $first = (new SessionManager($this->app))->driver();
        $first->start();
        $first->put('basket', ['jam']);
        $first->save();
        $this->assertTrue($this->cache->has($first->getId()));

        $second = (new SessionManager($this->app))->driver();
        $second->setId($first->getId());
        $second->start();
        $this->assertSame(['jam'], $second->get('basket'));
        $second->invalidate();
        $this->assertFalse($this->cache->has($first->getId()));
    }

    public function testScheduledTasksDoNotOverlap(): void
    {
        $runs = 0;
        $event = (new Schedule())->call(function () use (&$event, &$runs): void {
            $runs++;
            $this->assertFalse($event->filtersPass($this->app));
        })->name('task')->withoutOverlapping();
        $event->run($this->app);
        $this->assertTrue($event->filtersPass($this->app));
        $this->assertSame(1, $runs);
    }

    public function testJobsDoNotOverlap(): void
    {
        $middleware = (new WithoutOverlapping('user'))->dontRelease();
        $middleware->handle(new stdClass(), fn () => $middleware->handle(new stdClass(), $this->neverCalled()));
        $middleware->handle(new stdClass(), fn () => $this->cache->increment('ran'));
        $this->assertSame(1, $this->cache->get('ran'));
    }
}
