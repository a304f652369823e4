<?php

declare(strict_types=1);

require_once __DIR__ . '/../../examples/laravel/bootstrap/autoload.php';
require_once __DIR__ . '/Currency.php';
require_once __DIR__ . '/TestCase.php';
