<?php

declare(strict_types=1);

return [
    'name' => 'Shop',
    'env' => env('APP_ENV', 'production'),
    'debug' => env('APP_DEBUG', false),
    'providers' => [
        Illuminate\Bus\BusServiceProvider::class,
        Illuminate\Cache\CacheServiceProvider::class,
        Illuminate\Database\DatabaseServiceProvider::class,
        Illuminate\Filesystem\FilesystemServiceProvider::class,
        Illuminate\Foundation\Providers\ConsoleSupportServiceProvider::class,
        Illuminate\Queue\QueueServiceProvider::class,
        Larder\Laravel\LarderServiceProvider::class, // With Composer, Laravel finds this one by itself.
        App\AppServiceProvider::class,
    ],
];
