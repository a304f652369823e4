<?php

declare(strict_types=1);

// A front controller for FrankenPHP's classic mode, which boots the app for each request.

use Illuminate\Contracts\Http\Kernel;
use Illuminate\Http\Request;

$app = require __DIR__ . '/bootstrap.php';

$kernel = $app->make(Kernel::class);
$request = Request::capture();
$kernel->terminate($request, $kernel->handle($request)->send());
