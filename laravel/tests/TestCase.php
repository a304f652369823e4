<?php

declare(strict_types=1);

namespace Larder\Laravel\Tests;

use Closure;
use Illuminate\Contracts\Console\Kernel;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Larder\Laravel\Repository;
use PHPUnit\Framework\TestCase as BaseTestCase;
use Throwable;

/** Boots the example app with a cache of the test's own, in LARDER_DIR. With LARDER_REDIS that cache is tiered. */
abstract class TestCase extends BaseTestCase
{
    protected Application $app;
    protected Repository $cache;

    /** @var list<string> The messages of the exceptions that were reported and not thrown. */
    protected array $reported = [];

    protected function setUp(): void
    {
        $this->app = require __DIR__ . '/../../examples/laravel/bootstrap/app.php';
        $this->app->make(Kernel::class)->bootstrap();
        $this->app->make(ExceptionHandler::class)->reportable(function (Throwable $failure): bool {
            $this->reported[] = $failure->getMessage();

            return false;
        });
        $this->cache = $this->configure(['name' => 'test-' . bin2hex(random_bytes(6)), 'size' => '2MiB']);
    }

    /** @param array<string, mixed> $changes */
    protected function configure(array $changes): Repository
    {
        config(['cache.stores.octane' => $changes + config('cache.stores.octane')]);
        $this->app->make('cache')->forgetDriver('octane');

        return $this->app->make('cache')->store('octane');
    }

    /** @param Closure(): bool $holds */
    protected function eventually(Closure $holds): void
    {
        $deadline = time() + 30;
        while (!$holds()) {
            if (time() > $deadline) {
                $this->fail('The condition never came to hold.');
            }
            usleep(2_000);
        }
        $this->addToAssertionCount(1);
    }

    protected function assertThrows(string $message, Closure $call): void
    {
        try {
            $call();
        } catch (Throwable $failure) {
            $this->assertStringContainsString($message, $failure::class . ': ' . $failure->getMessage());

            return;
        }
        $this->fail("Nothing was thrown, where [$message] was expected.");
    }

    protected function neverCalled(): Closure
    {
        return fn () => $this->fail('The loader ran.');
    }
}
