<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Illuminate\Cache\CacheManager;
use Illuminate\Contracts\Foundation\Application;
use Illuminate\Support\Arr;
use Illuminate\Support\ServiceProvider;

/** Adds the larder cache driver, the work that follows each response, and the larder:intervals command. */
final class LarderServiceProvider extends ServiceProvider
{
    public function register(): void
    {
        $connections = new Connections();
        $this->app->instance(Connections::class, $connections);

        // The manager binds this closure to itself, so it cannot be static.
        $driver = function (Application $app, array $config) use ($connections): Repository {
            $store = new Store($connections->get($config, $app->make('config')));
            $repository = new Repository($store, Arr::only($config, 'store'));
            if ($config['events'] ?? true) {
                $repository->setEventDispatcher($app->make('events'));
            }

            return $repository;
        };
        // The driver must exist before any provider boots, since that is where intervals are registered.
        $this->callAfterResolving('cache', static function (CacheManager $manager) use ($driver): void {
            $manager->extend('larder', $driver);
        });
    }

    public function boot(Connections $connections): void
    {
        if ($this->app->runningInConsole()) {
            $this->commands([IntervalsCommand::class]);
        } elseif (\extension_loaded('larder')) {
            $this->app->terminating(static function () use ($connections): void {
                foreach ($connections->all() as $connection) {
                    $connection->refreshes->run();
                    $connection->intervals->runDue();
                }
            });
        }
    }
}
