<?php

declare(strict_types=1);

use Illuminate\Support\Facades\Artisan;
use Illuminate\Support\Facades\Bus;
use Illuminate\Support\Facades\Cache;
use Illuminate\Support\Facades\Route;
use Larder\Laravel\Tests\CountJob;
use Larder\Laravel\Tests\Work;

if (env('INTERVAL') !== null) {
    Cache::interval('interval', fn () => Work::load('return'), seconds: (float) env('INTERVAL'));
}

Route::get('/ping', fn () => 'pong');
Route::get('/get/{key}', fn (string $key) => json_encode(Cache::get($key), JSON_PRESERVE_ZERO_FRACTION));
Route::get('/serialize/{key}', fn (string $key) => serialize(Cache::get($key)));
Route::get('/put/{key}', fn (string $key) => (string) Cache::put($key, json_decode(request('json'), true), 600));
Route::get('/lock/{name}', fn (string $name) => json_encode(Cache::lock($name, 600, 'php')->get()));
Route::get('/unlock/{name}', fn (string $name) => json_encode(Cache::restoreLock($name, 'php')->release()));
Route::get('/count/{times}', fn (int $times) => Work::count($times));
Route::get('/enqueue/{times}', fn (int $times) => Bus::dispatch(new CountJob($times)));
Route::get('/race/{keys}', fn (int $keys) => Work::race($keys));
Route::get('/tagged', fn () => Cache::tags('tag')->get('tagged') ?? 'none');
Route::get('/whole', fn () => Work::countWhole());
Route::get('/mix', fn () => Work::mix());
Route::get('/flexible', fn () => Cache::flexible('key', [0, 600], fn () => Work::load('return')));

Route::get('/remember/{ending}', function (string $ending): string {
    set_time_limit((int) request('limit', 0));
    Cache::increment('callers');

    return Cache::remember('key', 600, fn () => Work::load($ending));
});

Route::get('/interval', function (): string {
    Cache::increment('callers');

    return Cache::get('interval');
});

Artisan::command('test:write', fn () => Work::write());
Artisan::command('test:remember', fn () => $this->line(Cache::remember('key', 600, fn () => Work::load('return'))));

Artisan::command('test:fork', function (): void {
    Cache::put('key', 'parent', 600);
    if (pcntl_fork() === 0) {
        echo rescue(fn () => Cache::get('key'), fn (Throwable $failure) => $failure->getMessage(), false), "\n";
        posix_kill(posix_getpid(), SIGKILL);
    }
    pcntl_wait($status);
    echo Cache::get('key'), "\n";
});
