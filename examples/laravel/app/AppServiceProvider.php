<?php

declare(strict_types=1);

namespace App;

use Illuminate\Support\Facades\Cache;
use Illuminate\Support\ServiceProvider;

final class AppServiceProvider extends ServiceProvider
{
    public function boot(Origin $origin): void
    {
        Cache::store('octane')->interval('fx-rates', fn () => $origin->rates(), seconds: 30);

        $this->loadRoutesFrom($this->app->basePath('routes/api.php'));
    }
}
