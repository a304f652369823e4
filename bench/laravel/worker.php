<?php

declare(strict_types=1);

// Does the work that laravel.go times, in a FrankenPHP worker, on the repositories that Cache::store() returns.

use Illuminate\Cache\Events\CacheHit;
use Illuminate\Cache\Repository;
use Illuminate\Contracts\Http\Kernel;
use Illuminate\Redis\RedisServiceProvider;

$app = require __DIR__ . '/../../examples/laravel/bootstrap/app.php';
$app->make(Kernel::class)->bootstrap();
$app->register(RedisServiceProvider::class);

$socket = env('BENCH_REDIS');
$larder = ['driver' => 'larder', 'dir' => env('LARDER_DIR'), 'size' => '64MiB'];
config([
    'database.redis' => ['client' => 'phpredis', 'default' => ['host' => $socket, 'port' => 0]],
    'cache.stores' => [
        'shm' => ['name' => 'shm'] + $larder,
        'tiered' => ['name' => 'tiered', 'redis' => "unix://$socket"] + $larder,
        'apc' => ['driver' => 'apc'],
        'redis' => ['driver' => 'redis'],
    ],
]);

$small = ['id' => 42, 'name' => 'Strawberry jam', 'price' => 4.5, 'in_stock' => true];
$rates = [];
for ($i = 0; $i < 160; $i++) {
    $rates[chr(65 + intdiv($i, 26)) . chr(65 + $i % 26) . 'D'] = round(0.1 + $i * 1.37913, 6);
}
$values = [
    'small' => $small,
    'rates' => $rates,
    'text' => str_repeat('a', 100),
    'page' => str_repeat('a', 50_000),
    'objects' => collect(range(1, 20))->map(fn (): object => (object) $small),
];
$keys = array_map(fn (int $i): string => "product:$i", range(0, 99));

/** @var array<string, Closure(Repository, string, mixed): mixed> $operations Each returns null if it failed. */
$operations = [
    'get' => static fn (Repository $cache, string $key): mixed => $cache->get($key),
    'remember' => static fn (Repository $cache, string $key): mixed => $cache->remember($key, 600, fn () => null),
    'put' => static fn (Repository $cache, string $key, mixed $value): ?bool => $cache->put($key, $value, 600) ?: null,
    'many' => static fn (Repository $cache): mixed => $cache->many(array_slice($keys, 0, 20))[$keys[19]],
    'tagged' => static fn (Repository $cache, string $key): mixed => $cache->tags('products')->get($key),
    'increment' => static fn (Repository $cache): ?int => $cache->increment('count') ?: null,
    'lock' => static fn (Repository $cache): ?bool => $cache->lock('import', 10)->get(fn () => true) ?: null,
    'load' => static function (Repository $cache, string $key, mixed $value): mixed {
        $cache->forget($key);

        return $cache->remember($key, 600, fn (): mixed => $value);
    },
];
$operations['heard'] = $operations['get'];

$handle = static function () use ($app, $values, $keys, $operations): void {
    $cache = $app->make('cache')->store($_GET['store']);
    $value = $values[$_GET['value']];
    if ($_GET['operation'] === 'fill') {
        foreach ($keys as $key) {
            $cache->put($key, $value, 600);
            $cache->tags('products')->put($key, $value, 600);
        }
        echo 0;

        return;
    }
    $operation = $operations[$_GET['operation']];
    $app->make('events')->forget(CacheHit::class);
    if ($_GET['operation'] === 'heard') {
        $app->make('events')->listen(CacheHit::class, static fn () => null);
    }
    $count = (int) $_GET['count'];
    usleep((int) $_GET['idle']);
    $start = hrtime(true);
    for ($i = 0; $i < $count; $i++) {
        $operation($cache, $keys[$i % 100], $value) ?? throw new RuntimeException('The operation failed.');
    }
    echo hrtime(true) - $start;
};
while (frankenphp_handle_request($handle)) {
    continue;
}
