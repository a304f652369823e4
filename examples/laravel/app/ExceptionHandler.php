<?php

declare(strict_types=1);

namespace App;

use Illuminate\Foundation\Exceptions\Handler;
use Throwable;

/** The app has no views, so its errors are JSON too. */
final class ExceptionHandler extends Handler
{
    protected function shouldReturnJson(mixed $request, Throwable $e): bool
    {
        return true;
    }
}
